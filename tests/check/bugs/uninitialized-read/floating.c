/* An unset element goes into a mean. */
#include "../../support.h"

int main(void)
{
    double samples[2];
    samples[0] = 1;
#ifdef FIXED
    samples[1] = 2;
#endif
    hide(samples);
    printf("%f\n", (samples[0] + samples[1]) / 2); /* BUG */
}
