/* A bug: counting down by two from an odd number never reaches zero.
 * Look for the one call that repeats until the 8 MiB stack is used up.
 *
 *     tracer check c_samples/runaway_recursion.c
 */

__attribute__((noipa)) int count_down(int n)
{
    volatile int history[32];
    history[0] = n;
    if (n == 0)
        return 0;
    int below = count_down(n - 2);
    return below + history[0];
}

int main(void)
{
    return count_down(7);
}
