/* A call in tail position needs no new frame.
 * Look for `jmp` where -O0 has `call`: each function takes over the other's frame, and the
 * stack stays as deep as it was.
 *
 *     tracer run c_samples/tail_call.c -O2
 */

int is_odd(unsigned n);

__attribute__((noipa)) int is_even(unsigned n)
{
    return n == 0 ? 1 : is_odd(n - 1);
}

__attribute__((noipa)) int is_odd(unsigned n)
{
    return n == 0 ? 0 : is_even(n - 1);
}

int main(void)
{
    return is_even(4) ? 0 : 1;
}
