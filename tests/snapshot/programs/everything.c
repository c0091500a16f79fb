/* Puts on the stack each kind of value that must not reach a snapshot as it is. */
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEEP __attribute__((noipa))

struct padded { char c; int i; };
struct pair { int a, b; };
struct triple { int a, b, c; };
struct record { char name[24]; long n; double d; struct pair pairs[2]; };
struct huge { char text[600]; };
struct bits { unsigned a : 3, b : 5, c : 12, d : 9; };
union either { char c; long l; };

int table[8] = {1, 2, 3};
jmp_buf home;

KEEP int compare(const void *a, const void *b) { return *(int *)a - *(int *)b; }
KEEP int by_value(struct pair p, struct padded q, struct triple t) { return p.a + q.i + t.a; }
KEEP struct pair half(void) { struct pair p; p.a = 1; return p; }
KEEP struct triple third(void) { struct triple t; t.b = 1; return t; }
KEEP struct record make(const char *name) { struct record r; strcpy(r.name, name); r.n = 3; return r; }
KEEP long use(struct record r) { return r.n; }
KEEP void assign(struct record *to, const struct record *from) { *to = *from; }
KEEP void set(int *p, int value) { *p = value; }
KEEP void keep(void *p) { (void)p; }
KEEP void expect(int ok, const char *file, int line) { if (!ok) printf("%s:%d\n", file, line); }
KEEP int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
KEEP void handler(int number) { volatile int seen = number; longjmp(home, seen); }

KEEP int sum(int n, ...) {
    va_list rest;
    va_start(rest, n);
    int total = 0;
    while (n--) total += va_arg(rest, int);
    va_end(rest);
    return total;
}

KEEP int aligned(int n) {
    _Alignas(64) int fixed[4];
    int variable[n];
    set(&fixed[1], n);
    set(&variable[1], 4);
    return fixed[1] + variable[1];
}

KEEP void copies(void) {
    struct padded padded;
    padded.c = 'x';
    padded.i = 5;
    struct pair pair = half(), again = pair;
    struct triple triple = third();
    struct record record = make("hi"), other;
    struct huge huge, huge_again;
    union either either, either_again;
    struct bits bits;
    char text[32], text_again[32];
    bits.a = 5;
    bits.c = use(record);
    either.c = 1;
    keep(&either), keep(&huge), keep(text);
    either_again = either;
    huge_again = huge;
    memcpy(text_again, text, sizeof text);
    assign(&other, &record);
    by_value(again, padded, triple);
    keep(&either_again), keep(&huge_again), keep(&bits), keep(text_again);
}

int main(int argc, char **argv, char **environment) {
    static int count;
    int numbers[4] = {3, 1, 2, 9};
    void *volatile pointers[] = {
        malloc(10), malloc(1 << 20), argv[0], environment, &table[2], &count, stdout, fib, "text",
    };
    volatile uintptr_t addresses[] = {(uintptr_t)&numbers[1], (uintptr_t)pointers[0]};
    char printed[99];
    qsort(numbers, 4, sizeof *numbers, compare);
    expect(argc, __FILE__, __LINE__);
    snprintf(printed, sizeof printed, "%d %d %d %p", sum(2, 3, 4), fib(10), aligned(3), pointers[0]);
    copies();
    signal(SIGUSR1, handler);
    if (!setjmp(home)) raise(SIGUSR1);
    return 0;
}
