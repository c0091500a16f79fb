/* A macro hides a constant subscript, which reaches the padding above the array. */
#include "../../support.h"

#ifdef FIXED
#define END(letters) letters[4] = 0
#else
#define END(letters) letters[5] = 0
#endif

int main(void)
{
    _Alignas(8) char word[5] = "abcd";
    END(word); /* BUG */
    hide(word);
}
