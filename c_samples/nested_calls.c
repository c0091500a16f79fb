/* Frames are torn down in the reverse of the order in which they were made.
 * Look for the chain of saved frame pointers: each one points at its caller's.
 * With --all, main turns out to be a callee too, of the C library's start-up code.
 *
 *     tracer run c_samples/nested_calls.c -m32
 */

__attribute__((noipa)) int inner(int n)
{
    int doubled = n * 2;
    return doubled;
}

__attribute__((noipa)) int middle(int n)
{
    int from_inner = inner(n + 1);
    return from_inner + 10;
}

__attribute__((noipa)) int outer(int n)
{
    int from_middle = middle(n + 1);
    return from_middle + 100;
}

int main(void)
{
    return outer(1) == 116 ? 0 : 1;
}
