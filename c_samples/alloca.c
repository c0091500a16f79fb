/* A frame whose size is known only at run time.
 * Look for the stack pointer moving by a computed amount: the second call's frame is larger.
 *
 *     tracer run c_samples/alloca.c
 */
#include <alloca.h>

__attribute__((noipa)) int ends(int size)
{
    volatile char *bytes = alloca(size);
    bytes[0] = 1;
    bytes[size - 1] = 2;
    return bytes[0] + bytes[size - 1];
}

int main(void)
{
    int small = ends(16);
    int large = ends(272);
    return small + large == 6 ? 0 : 1;
}
