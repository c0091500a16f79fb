/* The length is the source's. */
#include "../../support.h"

int main(void)
{
    char large[48] = "", small[40];
#ifdef FIXED
    memcpy(small, large, number(sizeof small));
#else
    memcpy(small, large, number(sizeof large)); /* BUG */
#endif
    hide(small);
}
