/* Prints libm's results and exception flags exactly, in each precision and rounding mode. */
#define _GNU_SOURCE
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define UNARY(X)                                                                                  \
    X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh)        \
    X(atanh) X(exp) X(exp2) X(exp10) X(expm1) X(log) X(log2) X(log10) X(log1p) X(logb) X(sqrt)    \
    X(cbrt) X(erf) X(lgamma) X(tgamma) X(j0) X(floor) X(ceil) X(trunc) X(round) X(rint)           \
    X(nearbyint) X(llrint) X(ilogb) X(significand)
#define BINARY(X) X(pow) X(atan2) X(fmod) X(remainder) X(hypot) X(fmax) X(fdim) X(scalb)

#define SHOW(call)                                                                                \
    feclearexcept(FE_ALL_EXCEPT);                                                                 \
    result = call;                                                                                \
    raised = fetestexcept(FE_ALL_EXCEPT);                                                         \
    printf(#call " %s %La %#x\n", texts[i], result, raised);
#define SHOW_UNARY(name) SHOW(name##f(x)) SHOW(name(x)) SHOW(name##l(x))
#define SHOW_BINARY(name) SHOW(name##f(x, y)) SHOW(name(x, y)) SHOW(name##l(x, y))

static const char *const texts[] = {
    "0", "-0", "1e-9", "0.1", "-0.75", "1", "2.5", "-7.3", "3.14159265358979323846", "709.9",
    "1e22", "1.7e308", "3e-310", "1e-4940", "1e4000", "inf", "-inf", "nan", "-nan",
};
enum { COUNT = sizeof texts / sizeof *texts };

int main(void)
{
    const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    for (int mode = 0; mode < 4; mode++) {
        fesetround(modes[mode]);
        for (int i = 0; i < COUNT; i++) {
            volatile long double x = strtold(texts[i], 0), result;
            volatile long double y = strtold(texts[(i + 1 + 4 * mode) % COUNT], 0);
            int raised;
            UNARY(SHOW_UNARY)
            BINARY(SHOW_BINARY)
            SHOW(strtod(texts[i], 0)) SHOW(strtof(texts[i], 0))
            SHOW((double)x + (double)y) SHOW((float)x * (float)y) SHOW(x / y)
            SHOW((int)x) SHOW((unsigned long long)(double)x)
            printf("%.30Lg %.17g %.3f\n", x, (double)x, (float)x);
        }
    }
}
