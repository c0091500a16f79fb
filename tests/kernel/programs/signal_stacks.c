#include "show.h"
#include <ucontext.h>

#define SS_AUTODISARM (1U << 31)

static char room[2][65536];

static void describe(void)
{
    stack_t now;
    sigaltstack(NULL, &now);
    printf("flags %x, stack %d\n", now.ss_flags, (now.ss_sp == room[0]) + 2 * (now.ss_sp == room[1]));
}

static void handle(int number, siginfo_t *info, void *context)
{
    char here;
    SHOW((size_t)(&here - room[0]) < sizeof room[0]);
    SHOW(((ucontext_t *)context)->uc_stack.ss_flags);
    describe();
    SHOW(sigaltstack(&(stack_t){room[1], 0, sizeof room[1]}, NULL));
}

int main(void)
{
    for (int disarms = 0; disarms < 2; disarms++)
        for (int on_stack = 0; on_stack < 2; on_stack++) {
            struct sigaction action = {.sa_sigaction = handle};
            action.sa_flags = SA_SIGINFO | on_stack * SA_ONSTACK;
            sigaction(SIGUSR1, &action, NULL);
            sigaltstack(&(stack_t){room[0], disarms * SS_AUTODISARM, sizeof room[0]}, NULL);
            raise(SIGUSR1);
            describe();
        }

    sigset_t set;
    sigfillset(&set), sigprocmask(SIG_BLOCK, &set, NULL);
    raise(SIGTSTP), raise(SIGCONT), sigpending(&set);
    SHOW(sigismember(&set, SIGTSTP) * 10 + sigismember(&set, SIGCONT));
    raise(SIGTTIN), sigpending(&set);
    SHOW(sigismember(&set, SIGTTIN) * 10 + sigismember(&set, SIGCONT));
}
