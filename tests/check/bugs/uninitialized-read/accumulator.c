/* A sum does not start at zero. */
#include "../../support.h"

int main(void)
{
#ifdef FIXED
    int sum = 0;
#else
    int sum;
#endif
    for (int i = 0; i < number(4); i++)
        sum += i; /* BUG */
    printf("%d\n", sum);
}
