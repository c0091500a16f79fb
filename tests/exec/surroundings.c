/* Shows or does what its first argument names, so that a wrapped run can be compared. */
#include "../kernel/programs/show.h"
#include <dirent.h>
#include <netinet/in.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <sys/wait.h>

extern char **environ;

static void show_link(const char *path)
{
    char target[4096] = "";
    SHOW(readlink(path, target, sizeof target) > 0);
    puts(target);
}

static void inherited(char **words)
{
    for (char **word = words; *word; word++)
        puts(*word);
    for (char **entry = environ; *entry; entry++)
        puts(*entry);
    for (int number = 0; number < 64; number++)
        if (fcntl(number, F_GETFD) >= 0)
            printf("descriptor %d: %o %d\n", number, fcntl(number, F_GETFL), isatty(number));
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        printf("%d%d ", action.sa_handler == SIG_IGN, sigismember(&blocked, number));
    }
    for (int which = 0; which < RLIM_NLIMITS; which++) {
        struct rlimit limit;
        getrlimit(which, &limit);
        printf("%llx %llx\n", (long long)limit.rlim_cur, (long long)limit.rlim_max);
    }
    struct utsname names;
    struct stat status;
    struct statfs system;
    uname(&names), stat(words[0], &status), statfs(".", &system);
    printf("%s %s %s\n", getcwd(NULL, 0), names.nodename, names.release);
    printf("%o %d %d %d %d %d\n", umask(0), getuid(), getegid(), getppid(), getpgrp(), getsid(0));
    printf("%lld %lld %lx\n", (long long)status.st_ino, (long long)status.st_mtime, (long)system.f_type);
    show_link("/proc/self/exe"), show_link("/proc/self/cwd"), show_link("/dev/stdout");
    DIR *directory = opendir(".");
    for (struct dirent *entry; (entry = readdir(directory));)
        printf("%s %d\n", entry->d_name, entry->d_type);
}

static void identity(void)
{
    unsigned long long bytes;
    getrandom(&bytes, sizeof bytes, 0);
    pid_t child = fork();
    if (!child)
        pause();
    usleep(50000);
    printf("%d %d %ld %llu\n", getpid(), child, (long)time(NULL), bytes), fflush(stdout);
    getchar(), kill(child, SIGKILL), wait(NULL);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    printf("%d from %d\n", number, info->si_pid);
    exit(3);
}

static void stall(const char *how)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO}, NULL);
    puts("ready"), fflush(stdout);
    while (!strcmp(how, "reading"))
        getchar();
    while (!strcmp(how, "writing"))
        write(2, calloc(1, 1 << 20), 1 << 20);
    for (;;) {}
}

/* Waits for its locks, and then for the harness to change the file under its mapping. */
static void share(const char *path)
{
    int file = open(path, O_RDWR);
    volatile char *shown = mmap(NULL, 2, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    struct flock lock = {.l_type = F_WRLCK};
    SHOW(fcntl(file, F_SETLK, &lock));
    fcntl(file, F_GETLK, &lock), printf("%d %ld\n", lock.l_type, (long)lock.l_len), fflush(stdout);
    fcntl(file, F_SETLKW, &lock);
    shown[0] = 'T';
    puts("stored"), fflush(stdout);
    while (shown[1] != 'H')
        usleep(1000);
}

static void overrun(int size)
{
    char after[32], small[4];
    small[size] = 0;
}

int main(int count, char **words)
{
    const char *what = words[1];
    if (!strcmp(what, "inherited"))
        inherited(words);
    if (!strcmp(what, "identity"))
        identity();
    if (!strcmp(what, "stall"))
        stall(words[2]);
    if (!strcmp(what, "share"))
        share(words[2]);
    if (!strcmp(what, "overrun"))
        overrun(count + 2);
    if (!strcmp(what, "network"))
        socket(AF_INET, SOCK_STREAM, 0);
    if (!strcmp(what, "raise"))
        raise(atoi(words[2]));
    for (int byte; !strcmp(what, "echo") && (byte = getchar()) != EOF;)
        putchar(byte);
    if (!strcmp(what, "close"))
        close(1), getchar();
    return !strcmp(what, "exit") ? atoi(words[2]) : 0;
}
