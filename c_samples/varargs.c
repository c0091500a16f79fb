/* A variable number of arguments.
 * With -m32 they simply lie above the return address. With -m64, look for the register save
 * area, where total copies the argument registers so that va_arg can walk them.
 *
 *     tracer frames c_samples/varargs.c
 */
#include <stdarg.h>

__attribute__((noipa)) int total(int count, ...)
{
    va_list numbers;
    int sum = 0;
    va_start(numbers, count);
    while (count-- > 0)
        sum += va_arg(numbers, int);
    va_end(numbers);
    return sum;
}

int main(void)
{
    return total(3, 10, 20, 30) == 60 ? 0 : 1;
}
