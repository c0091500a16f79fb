/* Arguments need not be pushed.
 * Look for one `sub` in caller that reserves room beforehand, two `mov`s that fill it,
 * and `leave; ret` in place of any cleaning up after the call.
 *
 *     tracer run c_samples/outgoing_args.c -m32 -maccumulate-outgoing-args
 */

__attribute__((noipa)) int add(int x, int y)
{
    return x + y;
}

__attribute__((noipa)) int caller(void)
{
    int result = add(1, 2);
    return result - 3;
}

int main(void)
{
    return caller();
}
