/* Moves between stacks that lie side by side, in every way that is no overflow. */
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

enum { SIZE = 32768 };
#define KEEP __attribute__((noinline))

static char pool[4][SIZE] __attribute__((aligned(16)));
static ucontext_t home, tasks[2];
static sigjmp_buf back;
static volatile int result;

KEEP static int use(int left) {
    volatile char room[1000];
    room[0] = 1;
    return left > 1000 ? use(left - 1000) + room[0] : 0;
}

KEEP static void work(void) { result = use(10000); }

/* Calls `work` on the stack that ends at `top`. */
KEEP static void call_on(char *top) {
#ifdef __x86_64__
    __asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; call *%1; mov %%rbx, %%rsp"
                     : "+D"(top) : "S"(work)
                     : "rax", "rbx", "rcx", "rdx", "r8", "r9", "r10", "r11", "memory");
#else
    __asm__ volatile("mov %%esp, %%esi; mov %0, %%esp; call *%1; mov %%esi, %%esp"
                     : "+a"(top) : "D"(work) : "ecx", "edx", "esi", "memory");
#endif
}

static void handler(int number) {
    work();
    if (number == SIGUSR2) siglongjmp(back, 1);
}

static void upper(void) {
    swapcontext(&tasks[0], &tasks[1]);
    raise(SIGUSR1);
    work();
}

static void lower(void) {
    call_on(pool[1]);
    swapcontext(&tasks[1], &tasks[0]);
}

static void start(ucontext_t *task, void (*function)(void), char *stack, int size) {
    getcontext(task);
    task->uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    task->uc_link = &home;
    makecontext(task, function, 0);
}

/* The memory of a local stack is the outer stack's again once its scope ends. */
KEEP static void local_stacks(int size) {
    {
        char local[size];
        start(&tasks[0], work, local, size);
        swapcontext(&home, &tasks[0]);
    }
    for (int turn = 1; turn < 3; turn++) {
        volatile char outer[turn * 100];
        for (int again = 0; again < 2; again++) {
            volatile char inner[turn];
            outer[0] = inner[0] = use(40000);
        }
    }
}

int main(void) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    sigaltstack(&(stack_t){.ss_sp = pool[1], .ss_size = SIZE}, 0);
    sigaction(SIGUSR1, &action, 0);
    sigaction(SIGUSR2, &action, 0);
    start(&tasks[0], upper, pool[3], SIZE);
    start(&tasks[1], lower, pool[2], SIZE);
    swapcontext(&home, &tasks[0]);
    if (!sigsetjmp(back, 1)) raise(SIGUSR2);
    local_stacks(16384);
    return 0;
}
