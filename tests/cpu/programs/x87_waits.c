/* An unmasked x87 exception traps at the next x87 instruction, so work in between is done. */
#define _GNU_SOURCE
#include <fenv.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

static sigjmp_buf recovery;
static volatile long double huge = 1e4000L, zero, one = 1;
static volatile float narrow;
static volatile int whole, stage;

static void on_signal(int number, siginfo_t *info, void *context)
{
    siglongjmp(recovery, info->si_code);
}

static void overflow(void) { asm volatile("fstps %0" : "=m"(narrow) : "t"(huge) : "st"); }
static void convert(void) { asm volatile("fistpl %0" : "=m"(whole) : "t"(huge) : "st"); }
static void divide(void) { narrow = one / zero; }
static void round_off(void) { narrow = one + 0x1p-60L; }

static void try(void (*operation)(void), int exception, int is_cleared)
{
    narrow = 7, whole = 7, stage = 0;
    int code = sigsetjmp(recovery, 1);
    if (!code) {
        feenableexcept(exception);
        operation();
        stage = 1;
        if (is_cleared)
            feclearexcept(FE_ALL_EXCEPT);
        stage = 2 + (one > zero);
    }
    asm volatile("fninit");
    fesetenv(FE_DFL_ENV);
    printf("code %d at stage %d: %a %d\n", code, stage, narrow, whole);
}

int main(void)
{
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    sigaction(SIGFPE, &action, 0);
    for (int is_cleared = 0; is_cleared < 2; is_cleared++) {
        try(overflow, FE_OVERFLOW, is_cleared);
        try(convert, FE_INVALID, is_cleared);
        try(divide, FE_DIVBYZERO, is_cleared);
        try(round_off, FE_INEXACT, is_cleared);
    }
}
