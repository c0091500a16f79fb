/* C does not say in which order arguments are evaluated.
 * Look at the output: gcc on x86 goes from right to left, so this prints "ba".
 *
 *     tracer run c_samples/argument_order.c -m32
 */
#include <stdio.h>

__attribute__((noipa)) int sum(int a, int b)
{
    return a + b;
}

int main(void)
{
    int printed = sum(printf("a"), printf("b"));
    putchar('\n');
    return printed == 2 ? 0 : 1;
}
