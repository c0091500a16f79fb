/* One call, one frame: two arguments, the return address, the saved frame pointer and a local.
 * Look for x at [ebp+8], y at [ebp+12], result at [ebp-4], and the result leaving in eax.
 *
 *     tracer run c_samples/add.c -m32
 */

/* noipa keeps the call at -O1, where gcc would otherwise fold it to 8. */
__attribute__((noipa)) int add(int x, int y)
{
    int result = x + y;
    return result;
}

int main(void)
{
    int sum = add(3, 5);
    return sum == 8 ? 0 : 1;
}
