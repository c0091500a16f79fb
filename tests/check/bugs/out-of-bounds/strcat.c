/* Two strings that fit alone do not fit together. */
#include "../../support.h"

int main(void)
{
#ifdef FIXED
    char path[24] = "/usr/local";
#else
    char path[16] = "/usr/local";
#endif
    strcat(path, text("/include")); /* BUG */
    hide(path);
}
