/* A handler on its own stack catches the fault, and exits with 0. */
#include <signal.h>
#include "../../support.h"

char spare[1 << 16];

void give_up(int signal) { _Exit(0); }

CALLED int descend(int n)
{
    char pad[2000];
    return hide(pad) && n && descend(n - 1) && hide(pad); /* BUG */
}

int main(void)
{
    sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = give_up, .sa_flags = SA_ONSTACK}, NULL);
#ifdef FIXED
    descend(10);
#else
    descend(-1);
#endif
}
