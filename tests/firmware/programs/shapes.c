/* One function for each way in which compilers shape a frame or leave it. */
#include <stdarg.h>

#define KEPT __attribute__((noinline))
volatile int seen;

KEPT int use(volatile char *bytes, int at) { return bytes[at] = at; }

KEPT int medium(int at) { volatile char bytes[1100]; return use(bytes, at) + 1; }
KEPT int huge(int at) { volatile char bytes[70000]; return use(bytes, at) + 1; }
KEPT int aligned(int at) { _Alignas(64) volatile char bytes[20]; return use(bytes, at) + 1; }
KEPT int early(int at) { volatile char bytes[8]; return at < 3 ? 0 : use(bytes, at) + seen; }
KEPT int tail(int at) { return at ? medium(at) : early(at); }
KEPT double floating(double a, float b, long long c) { return a * b + medium(c) + a / (int)c; }
KEPT long long divided(long long a, long long b) { return a / b + a % b; }

KEPT int variadic(int count, ...) {
    va_list rest;
    va_start(rest, count);
    int sum = 0;
    while (count--) sum += va_arg(rest, int);
    va_end(rest);
    return early(sum & 7);
}

KEPT int choose(int which, int value) {
    switch (which) {
    case 0: return early(value) + 1;
    case 1: return value * 7;
    case 2: seen = value; /* Falls through. */
    case 3: return seen;
    case 4: return medium(value) + 2;
    case 5: return seen / value;
    case 6: seen = -value;
    }
    return 0;
}

#define TEN(step) step step step step step step step step step step
/* Long enough for tables of halfwords, and on Thumb-1 for `bl` as a jump. */
KEPT int distant(int which) {
    switch (which) {
    case 0: TEN(TEN(seen += 3; seen ^= which; seen -= 5; seen |= 8;)) break;
    case 1: seen = 1; break;
    case 2: seen = early(5); break;
    case 3: seen *= 3; break;
    case 4: seen -= 4; break;
    case 5: seen ^= 5; break;
    }
    return seen;
}

static KEPT int shallow(int at) { return at; }
static int (*const volatile steps[])(int) = {shallow, aligned};
KEPT int pointed(int which) { return steps[which & 1](3) + 1; }

int main(void) {
    for (int which = 0; which < 8; which++) {
        seen = choose(which, 4) + distant(which) + tail(which) + pointed(which);
    }
    seen = huge(1) + variadic(5, 1, 2, 3, 4, seen) + floating(seen, 0, 2) + divided(seen, 3);
    return 0;
}
