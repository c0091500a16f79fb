/* A shell with job control. Each argument is `[&]COMMAND`, `jobs`, or `fg|bg|kill|wait N`. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum state { GONE, FOREGROUND, BACKGROUND, STOPPED };
static volatile struct { pid_t pid; enum state state; } jobs[32];
static int count;

static void on_child(int number)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;)
        for (int job = 1; job <= count; job++) {
            if (jobs[job].pid != pid)
                continue;
            if (jobs[job].state == FOREGROUND)
                printf("[%d] status %#x\n", job, status);
            jobs[job].state = WIFSTOPPED(status) ? STOPPED : GONE;
        }
}

static void await(int job)
{
    sigset_t none;
    sigemptyset(&none);
    while (jobs[job].state == FOREGROUND)
        sigsuspend(&none);
    tcsetpgrp(0, getpgrp());
}

static void resume(int job, enum state state, int number)
{
    jobs[job].state = state;
    if (state == FOREGROUND)
        tcsetpgrp(0, jobs[job].pid);
    kill(-jobs[job].pid, number), kill(-jobs[job].pid, SIGCONT);
    await(job);
}

static void start(char *command, enum state state)
{
    pid_t pid = fork();
    if (!pid) {
        setpgid(0, 0);
        if (state == FOREGROUND)
            tcsetpgrp(0, getpid());
        signal(SIGTTOU, SIG_DFL), sigsetmask(0);
        execlp("sh", "sh", "-c", command, NULL);
    }
    setpgid(pid, pid);
    jobs[++count].pid = pid, jobs[count].state = state;
}

int main(int argc, char **argv)
{
    setbuf(stdout, NULL);
    signal(SIGCHLD, on_child), signal(SIGTTOU, SIG_IGN), sigblock(sigmask(SIGCHLD));
    for (char **line = argv + 1; *line; line++) {
        int job;
        if (sscanf(*line, "fg %d", &job) == 1)
            resume(job, FOREGROUND, 0);
        else if (sscanf(*line, "bg %d", &job) == 1)
            resume(job, BACKGROUND, 0);
        else if (sscanf(*line, "kill %d", &job) == 1)
            resume(job, FOREGROUND, SIGINT);
        else if (sscanf(*line, "wait %d", &job) == 1)
            jobs[job].state = FOREGROUND, await(job);
        else if (!strcmp(*line, "jobs")) {
            for (job = 1; job <= count; job++)
                if (jobs[job].state)
                    printf("[%d] %s\n", job, jobs[job].state == STOPPED ? "stopped" : "running");
        } else if (**line == '&')
            start(*line + 1, BACKGROUND);
        else
            start(*line, FOREGROUND), await(count);
    }
    return count;
}
