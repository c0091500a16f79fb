/* Runs each instruction of cases.s from each state in states.bin, and prints the states after. */
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

/* states.py has the same layout. Its x87 and SSE part is an FXSAVE image. */
struct state {
    uint64_t registers[16], flags, signal;
    char memory[48];
    char fpu[416];
};

struct form {
    void (*plain)(void), (*after_comparison)(void);
    uintptr_t is_string, is_bit_test;
};

extern const struct state states[], states_end[];
extern const struct form forms[], forms_end[];
void run(void (*instruction)(void));

uint64_t registers[16], flags;
char fpu[512] __attribute__((aligned(16)));
char memory[1024] __attribute__((aligned(64)));
static struct state results[1024];
static sigjmp_buf recovery;

static void on_signal(int number) { siglongjmp(recovery, number); }

static void try(const struct form *form, const struct state *before, struct state *after)
{
    enum { RCX = 1, RBX = 3, RSI = 6, RDI = 7, R11 = 11 };
    char *window = memory + 256;
    memset(window, 0, 512);
    memcpy(window, before->memory, sizeof before->memory);
    memcpy(fpu, before->fpu, sizeof before->fpu);
    memcpy(registers, before->registers, sizeof registers);
    flags = before->flags;
    for (int i = 0; i < 16 && form->is_bit_test; i++)
        registers[i] = (int8_t)registers[i];
    registers[R11] = registers[RBX] += (uintptr_t)window;
    if (form->is_string) {
        registers[RSI] = (uintptr_t)window + 16;
        registers[RDI] = (uintptr_t)window + 24;
        registers[RCX] &= 3;
    }
    memset(after, 0, sizeof *after);
    int number = sigsetjmp(recovery, 0);
    if (number) {
        after->signal = number;
        return;
    }
    run((before - states) % 2 ? form->after_comparison : form->plain);
    memcpy(after->registers, registers, sizeof registers);
    memcpy(after->memory, window, sizeof after->memory);
    memcpy(after->fpu, fpu, sizeof after->fpu);
    after->flags = flags;
}

int main(void)
{
    const int signals[] = {SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV};
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_NODEFER};
    for (int i = 0; i < 5; i++)
        sigaction(signals[i], &action, 0);
    for (const struct form *form = forms; form < forms_end; form++) {
        ssize_t size = (states_end - states) * sizeof *results;
        for (const struct state *state = states; state < states_end; state++)
            try(form, state, results + (state - states));
        if (write(1, results, size) != size)
            return 1;
    }
}
