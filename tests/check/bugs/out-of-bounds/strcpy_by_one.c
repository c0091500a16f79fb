/* No room for the terminator. */
#include "../../support.h"

int main(void)
{
#ifdef FIXED
    char word[6];
#else
    char word[5];
#endif
    strcpy(word, text("hello")); /* BUG */
    hide(word);
}
