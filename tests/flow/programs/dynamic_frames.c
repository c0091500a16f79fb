/* alloca, a VLA in a loop, and a frame that is realigned to 64 bytes. */
#include <alloca.h>
#define KEEP __attribute__((noipa))

KEEP int touch(volatile char *byte) { return *byte = 1; }
KEEP int with_alloca(int n) { return touch(alloca(n)) + touch(alloca(2 * n)); }

KEEP int with_vla(int n)
{
    int total = 0;
    for (int i = 1; i <= 2; i++) {
        char bytes[n * i];
        total += touch(bytes);
    }
    return total;
}

KEEP int realigned(int n)
{
    char aligned[64] __attribute__((aligned(64)));
    return touch(aligned) + touch(alloca(n));
}

int main(void) { return with_alloca(100) + with_vla(100) + realigned(100) != 6; }
