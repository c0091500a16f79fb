/* A whole process with no C library: the kernel jumps to _start, which has no caller.
 * Look for 2 and 1 pushed from right to left, `add $8,%esp` after the call, and 16 bytes
 * reserved for one 4-byte local. Then add -O1 and see how little is left.
 *
 *     tracer run c_samples/bare_start.c -m32 -nostdlib
 */

__attribute__((noinline)) int sum(int a, int b)
{
    int total = a + b;
    return total;
}

void _start(void)
{
    int status = sum(1, 2) - 3;
#ifdef __x86_64__
    __asm__ volatile("syscall" : : "a"(60), "D"(status));
#else
    __asm__ volatile("int $0x80" : : "a"(1), "b"(status));
#endif
    __builtin_unreachable();
}
