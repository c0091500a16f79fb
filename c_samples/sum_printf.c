/* On x86-64, arguments arrive in registers.
 * Look for edi and esi spilled to the stack, and for a leaf that never moves rsp: sum keeps
 * everything in the red zone. The call of printf goes through the PLT, which is no frame.
 *
 *     tracer run c_samples/sum_printf.c
 */
#include <stdio.h>

__attribute__((noipa)) int sum(int a, int b)
{
    int total = a + b;
    return total;
}

int main(void)
{
    printf("sum = %d\n", sum(10, 20));
    return 0;
}
