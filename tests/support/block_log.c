/* Preloaded into a native run: lists the program's blocks for gdb, and fills new bytes with 0xa5. */
#include <stddef.h>
#include <string.h>

void *__libc_malloc(size_t), *__libc_realloc(void *, size_t), __libc_free(void *);

struct { char *address; size_t size; } logged_blocks[4096];
int logged_count;

static int find(void *address) {
    int number = logged_count;
    while (number && logged_blocks[number].address != address)
        number--;
    return address ? number : 0;
}

void *realloc(void *old, size_t size) {
    int number = find(old) ?: ++logged_count;
    size_t kept = logged_blocks[number].size;
    char *address = old ? __libc_realloc(old, size) : __libc_malloc(size);
    if (kept < size)
        memset(address + kept, 0xa5, size - kept);
    logged_blocks[number].address = address;
    logged_blocks[number].size = size;
    return address;
}

void *malloc(size_t size) { return realloc(NULL, size); }
void *calloc(size_t count, size_t size) { return memset(malloc(count * size), 0, count * size); }

void free(void *address) {
    logged_blocks[find(address)].address = NULL;
    __libc_free(address);
}
