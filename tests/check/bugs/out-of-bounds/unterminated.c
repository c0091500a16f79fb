/* printf reads on past an array that holds no terminator. */
#include "../../support.h"

int main(void)
{
    char code[4];
    memcpy(code, text("ABCD"), 4);
#ifdef FIXED
    printf("[%.4s]\n", code);
#else
    printf("[%s]\n", code); /* BUG */
#endif
}
