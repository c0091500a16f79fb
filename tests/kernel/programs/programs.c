#include "show.h"
#include <spawn.h>
#include <sys/auxv.h>
#include <sys/wait.h>

#define ENDING(...) ({ int status; if (!fork()) { __VA_ARGS__; exit(99); } wait(&status); status; })

static void write_file(const char *path, const char *text, int mode)
{
    int file = open(path, O_WRONLY | O_CREAT, mode);
    write(file, text, strlen(text));
    close(file);
}

static int describe(char **argv)
{
    sigset_t mask;
    stack_t stack;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    sigaltstack(NULL, &stack);
    for (char **word = argv; *word; word++)
        puts(*word);
    for (char **entry = environ; *entry; entry++)
        puts(*entry);
    SHOW(fcntl(20, F_GETFD));
    SHOW(fcntl(21, F_GETFD));
    SHOW(signal(SIGUSR1, SIG_DFL) == SIG_DFL && signal(SIGUSR2, SIG_DFL) == SIG_IGN);
    SHOW(sigismember(&mask, SIGTERM) + stack.ss_flags);
    SHOW(alarm(0) > 0);
    SHOW(gettid() == getpid());
    return 3;
}

static void *run_self(void *unused)
{
    execle("/proc/self/exe", "other name", "", "two words", NULL, (char *[]){"A=1", NULL});
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc > 1)
        return describe(argv);
    char *none[] = {NULL}, *words[] = {"name", "word", NULL}, line[99];
    write_file("plain", "echo no first line\n", 0755);
    write_file("script", "#!  /bin/echo  one  two \n", 0755);
    write_file("nested", "#!./script three", 0755);
    write_file("circle", "#!./circle\n", 0755);
    write_file("lost", "#!./nothing\n", 0755);
    write_file("shell", "#!/bin/sh -e\necho $0 $1; exit 4\n", 0755);
    SHOW(execve("nothing", words, none));
    SHOW(execve("given.txt", words, none));
    SHOW(execve("folder", words, none));
    SHOW(execve("plain", words, none));
    SHOW(execve("circle", words, none));
    SHOW(execve("lost", words, none));
    SHOW(execve("script", BAD, none));
    char *huge = calloc(1, 200000);
    SHOW(execve("script", (char *[]){memset(huge, 'x', 199999), NULL}, none));
    SHOW(ENDING(execve("nested", words, none)));
    SHOW(ENDING(execve("./shell", words, none)));
    SHOW(ENDING(execvp("./plain", words)));
    SHOW(ENDING(fexecve(open("/bin/echo", O_RDONLY), words, none)));

    dup2(1, 20), dup3(1, 21, O_CLOEXEC);
    signal(SIGUSR1, do_nothing), signal(SIGUSR2, SIG_IGN);
    sigblock(sigmask(SIGTERM));
    sigaltstack(&(stack_t){.ss_sp = huge, .ss_size = 100000}, NULL);
    SHOW(ENDING(alarm(50); run_self(NULL)));
    SHOW(ENDING(pthread_t thread; pthread_create(&thread, NULL, run_self, NULL); pause()));

    pid_t pid;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, 1, "spawned", O_WRONLY | O_CREAT, 0644);
    SHOW(posix_spawn(&pid, "nothing", NULL, NULL, words, none));
    SHOW(posix_spawnp(&pid, "echo", &actions, NULL, words, none));
    SHOW(waitpid(pid, NULL, 0) == pid);
    SHOW(system("cat spawned given.txt | wc -l; exit 5"));
    FILE *pipe = popen("echo from a pipe", "r");
    SHOW(printf("%s", fgets(line, sizeof line, pipe)));
    SHOW(pclose(pipe));
    run_self(NULL);
}
