/* Every way in which something other than a plain store changes a stack. */
#define _GNU_SOURCE
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#ifdef __i386__
#define SP "%%esp"
#else
#define SP "%%rsp"
#endif

static char alternate[32768];

static void handler(int number) { volatile int copy = number; }

static void *worker(void *shared)
{
    volatile char deep[100000];
    memset((char *)deep, 7, sizeof deep);
    strcpy(shared, "from a thread");
    return NULL;
}

/* A stack that nothing announces, twice at the same address. */
static void on_mapped_stack(void)
{
    char *base = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void *top = base + 8192 - 64;
    memset(base, 3, 8192);
    __asm__ volatile("xchg %0, " SP "; push $77; push $78; mov %0, " SP : "+r"(top) : : "memory");
    munmap(base, 8192);
}

int main(void)
{
    char text[3 * 4096], state[512] __attribute__((aligned(16)));
    struct stat status;
    struct utsname name;
    struct timespec now;
    fenv_t environment;
    pthread_t thread;
    pthread_attr_t large;

    read(0, text + 1, 21);
    fstat(0, &status), uname(&name), clock_gettime(CLOCK_REALTIME, &now), fegetenv(&environment);
    __asm__ volatile("fxsave %0" : "=m"(state));

    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    signal(SIGUSR2, handler);
    raise(SIGUSR1), raise(SIGUSR2);

    /* glibc keeps a small stack for the next thread, and unmaps a large one. */
    pthread_attr_init(&large);
    pthread_attr_setstacksize(&large, 41 << 20);
    for (int i = 0; i < 4; i++) {
        pthread_create(&thread, i == 1 ? &large : NULL, worker, text);
        pthread_join(thread, NULL);
    }
    on_mapped_stack(), on_mapped_stack();
    memset(text, 1, sizeof text);
    madvise((void *)((unsigned long)text + 4095 & -4096ul), 4096, MADV_DONTNEED);
    return text[4096];
}
