/* Each program prints what the kernel answers, to be compared with the native run. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SHOW(call) (errno = 0, show(#call, (long)(call)))
#define WORKS(call) SHOW((long)(call) == -1 ? -1 : 0)
#define BAD ((void *)16)

static int is_interrupting;

static long show(const char *text, long result)
{
    printf("%s = %ld %s\n", text, result, result == -1 ? strerror(errno) : "");
    fflush(stdout);
    if (is_interrupting)
        ualarm(0, 0), is_interrupting = 0;
    return result;
}

static void do_nothing(int number) {}

/* Repeats until the next SHOW has ended, since a busy host may start that call late. */
static void interrupt_in(int milliseconds, int flags)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = flags}, NULL);
    ualarm(milliseconds * 1000, milliseconds * 1000), is_interrupting = 1;
}

/* The guest has no privilege, so a native run by root gives up its own. */
static void drop_privilege(void)
{
    if (!getuid() && (chmod(".", 0777) || setgid(1000) || setuid(1000)))
        abort();
}
