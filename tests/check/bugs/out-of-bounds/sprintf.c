/* The number has more digits than expected. */
#include "../../support.h"

int main(void)
{
    char label[8];
#ifdef FIXED
    snprintf(label, 8, "id-%d", number(1234567));
#else
    sprintf(label, "id-%d", number(1234567)); /* BUG */
#endif
    hide(label);
}
