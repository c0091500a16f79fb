/* The pointer travels in a global. */
#include "../../support.h"

int *current;

CALLED int peek(int i)
{
    return current[i]; /* BUG */
}

int main(void)
{
    int values[3] = {1, 2, 3};
    current = values;
#ifdef FIXED
    sink = peek(2);
#else
    sink = peek(3);
#endif
    current = NULL;
}
