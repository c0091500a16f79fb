/* The elements of a member array have a size that no address can scale by. */
#include "../../support.h"

struct colour { char red, green, blue; };
struct palette { struct colour colours[3]; char name[9]; };

int main(void)
{
    struct palette palette = {0};
#ifdef FIXED
    int i = number(2);
#else
    int i = number(3);
#endif
    palette.colours[i].green = 1; /* BUG */
    hide(&palette);
}
