/* gcc turns this strcpy into plain stores. */
#include "../../support.h"

int main(void)
{
#ifdef FIXED
    char word[12];
#else
    char word[10];
#endif
    strcpy(word, "hello world"); /* BUG */
    hide(word);
}
