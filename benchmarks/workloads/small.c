/* So little work that only starting and stopping count. */
#include <stdio.h>

static int add(int x, int y)
{
    return x + y;
}

int main(void)
{
    printf("%d\n", add(3, 5));
}
