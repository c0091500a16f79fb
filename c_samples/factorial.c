/* Recursion: one function, five frames.
 * Look for a separate n in each frame, and for the products that form on the way back.
 *
 *     tracer run c_samples/factorial.c -m32
 */
#include <stdio.h>

__attribute__((noipa)) int factorial(int n)
{
    if (n <= 1)
        return 1;
    return n * factorial(n - 1);
}

int main(void)
{
    printf("5! = %d\n", factorial(5));
    return 0;
}
