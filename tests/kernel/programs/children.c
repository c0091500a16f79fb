#include "show.h"
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>

#define CHILD(...) ({ pid_t made = fork(); if (!made) { __VA_ARGS__; exit(0); } made; })

static int global = 1;
static volatile int seen_code, seen_status, seen_pid;
static ucontext_t outer, inner;

static int ending(pid_t pid, int options)
{
    int status = -1;
    return waitpid(pid, &status, options) == pid ? status : -1;
}

static void on_child(int number, siginfo_t *info, void *context)
{
    seen_code = info->si_code, seen_status = info->si_status, seen_pid = info->si_pid;
}

static void copies(void)
{
    int local = 2, *heap = malloc(1 << 20);
    pid_t parent = getpid();
    heap[70000] = 3;
    SHOW(ending(CHILD(exit(getppid() == parent ? ++global + ++local + ++heap[70000] : 0)), 0));
    SHOW(global + local + heap[70000]);
    SHOW(ending(CHILD(*(volatile int *)BAD = 0), 0) & 127);
    SHOW(ending(CHILD(exit(WEXITSTATUS(ending(CHILD(exit(7)), 0)) + 1)), 0));
    ending(CHILD(umask(0777); chdir("folder"); close(0)), 0);
    SHOW(access("given.txt", R_OK) + fcntl(0, F_GETFD));
    SHOW(umask(022) == 0777);
    int file = open("given.txt", O_RDONLY);
    ending(CHILD(lseek(file, 4, SEEK_SET)), 0);
    SHOW(lseek(file, 0, SEEK_CUR));
    char *pages = mmap(NULL, 8192, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pages[0] = pages[4096] = 5;
    madvise(pages, 4096, MADV_WIPEONFORK), madvise(pages + 4096, 4096, MADV_DONTFORK);
    SHOW(ending(CHILD(exit(pages[0])), 0));
    SHOW(ending(CHILD(exit(pages[4096])), 0) & 127);
    alarm(100);
    SHOW(ending(CHILD(exit(alarm(0))), 0));
    alarm(0);
}

static void waits(void)
{
    siginfo_t info = {.si_pid = 1};
    SHOW(wait(NULL));
    SHOW(waitpid(-1, NULL, 64));
    pid_t pid = CHILD(pause());
    SHOW(waitpid(pid, NULL, WNOHANG));
    SHOW(waitid(P_ALL, 0, &info, WEXITED | WNOHANG) + info.si_pid);
    SHOW(waitpid(getpid(), NULL, 0));
    interrupt_in(20, 0);
    SHOW(wait(NULL));
    kill(pid, SIGTERM);
    SHOW(waitid(P_PID, pid, &info, WEXITED | WNOWAIT));
    SHOW(info.si_code * 100 + info.si_status + (info.si_pid != pid));
    SHOW(kill(pid, 0));
    SHOW(ending(pid, 0));
    SHOW(kill(pid, 0));

    sigaction(SIGCHLD, &(struct sigaction){.sa_sigaction = on_child, .sa_flags = SA_SIGINFO}, NULL);
    SHOW(ending(pid = CHILD(usleep(5000); exit(9)), 0));
    SHOW(seen_code * 100 + seen_status + (seen_pid != pid));
    signal(SIGCHLD, SIG_IGN);
    CHILD(usleep(5000));
    SHOW(wait(NULL));
    signal(SIGCHLD, SIG_DFL);
}

static void jobs(void)
{
    pid_t first = CHILD(for (;;) pause()), second = CHILD(for (;;) {});
    SHOW(setpgid(first, 0) + setpgid(second, first));
    SHOW(getpgid(second) == first);
    SHOW(kill(-first, SIGSTOP));
    SHOW(ending(first, WUNTRACED));
    SHOW(ending(second, WUNTRACED));
    kill(second, SIGCONT);
    SHOW(ending(second, WCONTINUED));
    kill(second, SIGTSTP);
    SHOW(ending(second, WUNTRACED));
    kill(first, SIGTERM);
    SHOW(waitpid(-first, NULL, WNOHANG));
    kill(first, SIGCONT);
    SHOW(ending(first, 0));
    kill(second, SIGKILL);
    SHOW(ending(second, 0));
    SHOW(kill(-first, 0));
    ending(CHILD(SHOW(setsid() == getsid(0)); SHOW(setsid()); SHOW(raise(SIGTSTP))), 0);
}

static void orphans(void)
{
    int status;
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t self = getpid();
    ending(CHILD(CHILD(while (getppid() != self) usleep(1000); exit(4))), 0);
    SHOW(wait(&status) > 0 ? status : -1);
    /* A stopped job whose shell dies is hung up. */
    ending(CHILD(setsid(); ending(CHILD(setpgid(0, 0); raise(SIGSTOP)), WUNTRACED)), 0);
    SHOW(wait(&status) > 0 ? status : -1);
}

static int on_own_stack(void *number) { return ++*(int *)number; }

static void *idle(void *unused) { for (;;) pause(); }

static void *fork_here(void *unused)
{
    SHOW(ending(CHILD(pthread_t other; pthread_create(&other, NULL, idle, NULL); exit(6)), 0));
    return NULL;
}

static void coroutine(void)
{
    for (;;)
        global++, swapcontext(&inner, &outer);
}

static void fork_in_handler(int number) { seen_pid = fork(); }

static void stacks(void)
{
    static char room[2][65536];
    volatile int number = 10;
    pid_t pid = vfork();
    if (!pid)
        number++, _exit(2);
    SHOW(ending(pid, 0) + number);
    SHOW(ending(clone(on_own_stack, room[1], SIGCHLD, (void *)&number), 0) + number);
    SHOW(ending(clone(on_own_stack, room[1], CLONE_VM | SIGCHLD, (void *)&number), 0) + number);
    pid = clone(on_own_stack, room[1], 0, (void *)&number);
    SHOW(waitpid(pid, NULL, 0));
    SHOW(ending(pid, __WALL));
    pthread_t thread;
    pthread_create(&thread, NULL, fork_here, NULL);
    pthread_join(thread, NULL);
    sigaltstack(&(stack_t){.ss_sp = room[0], .ss_size = sizeof room[0]}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = fork_in_handler, .sa_flags = SA_ONSTACK}, 0);
    if (raise(SIGUSR1), !seen_pid)
        exit(number);
    SHOW(ending(seen_pid, 0));
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = room[1], .ss_size = sizeof room[1]};
    makecontext(&inner, coroutine, 0);
    swapcontext(&outer, &inner);
    SHOW(ending(CHILD(swapcontext(&outer, &inner); exit(global)), 0));
}

/* Relatives run different code at one address. */
static void own_code(void)
{
    int (*code)(void) = mmap(NULL, 4096, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int writable = 0; writable <= PROT_WRITE; writable += PROT_WRITE) {
        for (char number = 1; number < 4; number++) {
            char bytes[] = {0xb8, number, 0, 0, 0, 0xc3};
            pid_t pid = number == 1 ? 0 : fork();
            if (!pid) {
                mprotect(code, 4096, 3), memcpy(code, bytes, 6), mprotect(code, 4096, 5 | writable);
                SHOW(code());
                if (number > 1)
                    exit(0);
            } else {
                ending(pid, 0);
                SHOW(code());
            }
        }
    }
}

/* Read-only pages, which a fork need not copy. */
static void constants(void)
{
    char *pages = mmap(NULL, 1 << 20, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int value = 1; value < 3; value++) {
        mprotect(pages, 1 << 20, 3), memset(pages, value, 1 << 20), mprotect(pages, 1 << 20, 1);
        SHOW(ending(CHILD(mprotect(pages, 4096, 3); exit(pages[9] += 4)), 0));
        SHOW(ending(CHILD(madvise(pages, 4096, MADV_DONTNEED); exit(pages[9] + pages[5000])), 0));
        SHOW(pages[9]);
    }
}

int main(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    copies(), waits(), jobs(), orphans(), stacks(), own_code(), constants();
}
