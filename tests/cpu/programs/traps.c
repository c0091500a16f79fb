/* Unmasks each floating-point exception in turn, and prints which operations then trap. */
#define _GNU_SOURCE
#include <fenv.h>
#include <float.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

static sigjmp_buf recovery;

static void on_signal(int number, siginfo_t *info, void *context)
{
    siglongjmp(recovery, info->si_code);
}

#define TRY(type, left, operator, right)                                                          \
    do {                                                                                          \
        volatile type x = left, y = right;                                                        \
        int code = sigsetjmp(recovery, 1);                                                        \
        if (!code) {                                                                              \
            fesetenv(FE_DFL_ENV);                                                                 \
            feenableexcept(exceptions[i]);                                                        \
            x = x operator y;                                                                     \
            if (!x)                                                                               \
                feraiseexcept(FE_OVERFLOW);                                                       \
        }                                                                                         \
        fesetenv(FE_DFL_ENV);                                                                     \
        printf("%#x " #type " " #left #operator #right " %d\n", exceptions[i], code);             \
    } while (0)

#define TRY_ALL(type, largest, least)                                                             \
    TRY(type, 1, /, 0); TRY(type, 0, /, 0); TRY(type, 1, /, 3); TRY(type, 1, -, 1);               \
    TRY(type, largest, *, 2); TRY(type, least, /, 3); TRY(type, least, /, 2)

int main(void)
{
    static const int exceptions[] = {FE_INVALID, FE_DIVBYZERO, FE_OVERFLOW, FE_UNDERFLOW, FE_INEXACT};
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    sigaction(SIGFPE, &action, 0);
    for (volatile int i = 0; i < 5; i++) {
        TRY_ALL(float, FLT_MAX, FLT_MIN);
        TRY_ALL(double, DBL_MAX, DBL_MIN);
        TRY_ALL(long double, LDBL_MAX, LDBL_MIN);
    }
}
