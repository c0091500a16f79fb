/* A bug: a 16 MiB local on an 8 MiB stack.
 * Look for the `sub` that succeeds, and the first store after it, which does not.
 *
 *     tracer check c_samples/huge_array.c
 */

__attribute__((noipa)) int first_sample(void)
{
    volatile int samples[4 * 1024 * 1024];
    samples[0] = 1;
    return samples[0];
}

int main(void)
{
    return first_sample() - 1;
}
