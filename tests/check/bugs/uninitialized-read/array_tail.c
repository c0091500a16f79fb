/* Half of an array is filled, and all of it is summed. */
#include "../../support.h"

int main(void)
{
    int cells[8], sum = 0;
#ifdef FIXED
    for (int i = 0; i < number(8); i++)
#else
    for (int i = 0; i < number(4); i++)
#endif
        cells[i] = i;
    for (int i = 0; i < number(8); i++)
        sum += cells[i]; /* BUG */
    printf("%d\n", sum);
}
