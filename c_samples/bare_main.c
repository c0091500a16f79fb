/* No C library and no _start: tracer calls main itself, and main's result is the exit status.
 * Look for the same pushes as in bare_start.c, with nothing else in the trace.
 *
 *     tracer run c_samples/bare_main.c -m32 -nostdlib --entry main
 */

__attribute__((noinline)) int sum(int a, int b)
{
    int total = a + b;
    return total;
}

int main(void)
{
    return sum(1, 2) - 3;
}
