/* A callee runs from one member into the next. */
#include "../../support.h"

struct packet { char body[8]; int checksum; };

CALLED void pad(struct packet *packet, int n)
{
    for (int i = 0; i < n; i++)
        packet->body[i] = '.'; /* BUG */
}

int main(void)
{
    struct packet packet;
#ifdef FIXED
    pad(&packet, 8);
#else
    pad(&packet, 10);
#endif
}
