/* Three arguments and an intermediate local.
 * Look for 5, 4 and 3 pushed in that order, then product = 12 and result = 17 below ebp.
 *
 *     tracer run c_samples/multiply_add.c -m32
 */

__attribute__((noipa)) int multiply_add(int a, int b, int c)
{
    int product = a * b;
    int result = product + c;
    return result;
}

int main(void)
{
    return multiply_add(3, 4, 5) == 17 ? 0 : 1;
}
