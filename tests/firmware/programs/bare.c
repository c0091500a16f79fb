/* What a torture program needs of a machine. The emulator stops at `exit`, and reads its status. */
#include <stddef.h>

#define WEAK __attribute__((weak))

WEAK __attribute__((noinline)) void exit(int status) {
    for (;;) __asm__ volatile("" : : "r"(status));
}
WEAK void abort(void) { exit(134); }

WEAK void *_sbrk(ptrdiff_t size) {
    static char *end = (char *)0x30000000;
    return (end += size) - size;
}
WEAK void *sbrk(ptrdiff_t size) { return _sbrk(size); }

#ifdef __arm__
WEAK int _write(int file, const void *data, int size) { return size; }
WEAK int _read(void) { return 0; }
WEAK int _close(void) { return -1; }
WEAK int _fstat(void) { return -1; }
WEAK int _isatty(void) { return 0; }
WEAK int _lseek(void) { return -1; }
#else
#include <stdio.h>

static int discard(char letter, FILE *file) { return (unsigned char)letter; }
static FILE output = FDEV_SETUP_STREAM(discard, NULL, NULL, _FDEV_SETUP_WRITE);
FILE *const stdout = &output, *const stderr = &output;
#endif
