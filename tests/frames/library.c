/* It has no main, and calls functions that no file defines. */
#include <stdarg.h>

struct wide { int words[6]; };
int sink(const char *, ...);

int nothing(void) { return 1; }

int six(int a, int b, int c, int d, int e, int f) { return a + b + c + d + e + f; }

int parse(int n) {
    char line[40];
    return sink(line, n, 2, 3, 4, 5, 6, 7, 8, 9) + n;
}

int split(int x, struct wide value) { return sink((char *)&value) + x; }

int total(int n, ...) {
    va_list rest;
    va_start(rest, n);
    int sum = 0;
    while (n--) sum += va_arg(rest, int);
    va_end(rest);
    return sum;
}

int allocates(int n) {
    char room[n];
    return sink(room) + 1;
}
