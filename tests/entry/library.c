/* Functions for --entry. Each result depends on every argument and on its position. */
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#ifdef __i386__
#define FIRST __attribute__((stdcall))
#define SECOND __attribute__((fastcall))
#define THIRD __attribute__((regparm(3)))
#else
#define FIRST __attribute__((ms_abi))
#define SECOND FIRST
#define THIRD
#endif

struct point { int x; double y; };
struct big { long long a[3]; char name[6]; struct { int low : 3, high : 9; } bits; };
struct node { int value; struct node *next; };
enum colour { RED = 2, BLUE = -7 };

long sum(const short *a, int n) { return n ? a[0] + 3 * sum(a + 1, n - 1) : 0; }
double mixed(float a, int b, double c, long long d, long double e, signed char f)
{ return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f; }
float many(float a, float b, float c, float d, float e, float f, float g, float h, float i, double j)
{ return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j; }
long double third(long double x) { return x / 3; }
uint64_t wide(uint64_t a, uint8_t b, bool c, enum colour d) { return a * 3 + b + 7 * c + d; }
struct point scale(struct point p, int by) { return (struct point){p.x * by, p.y * by}; }
struct big turn(int by, struct big b) { b.a[2] += by, b.name[0]++, b.bits.low--; return b; }
int length(struct node *n) { return n ? n->value + 10 * length(n->next) : 0; }
char *join(char *to, const char **words, int n) { while (n--) strcat(to, *words++); return to + 1; }
int trace(int m[][2]) { return m[0][0] + 10 * m[1][1]; }
int corner(int n, int m[n][n]) { return m[n - 1][0]; }
#ifdef __x86_64__
FIRST double listed(int n, ...)
{
    __builtin_ms_va_list list;
    __builtin_ms_va_start(list, n);
    return n * va_arg(list, double);
}
#else
double listed(int n, double x) { return n * x; }
#endif
int twice(int x) { return 2 * x; }
int apply(int (*f)(int), int x) { return f(x) + 1; }
int old(a, b) float a; char b; { return a * 4 + b; }
double spread(const char *kinds, ...)
{
    va_list list;
    double total = 0;
    for (va_start(list, kinds); *kinds; kinds++)
        total = 2 * total + (*kinds == 'd' ? va_arg(list, double) : va_arg(list, int));
    va_end(list);
    return total;
}
FIRST double first(int a, double b, int c, struct point p, int e) { return a + 2 * b + 3 * c + p.y * e; }
SECOND int second(int a, int b, int c) { return a + 10 * b + 100 * c; }
THIRD int last(int a, int b, int c, int d) { return a + 10 * b + 100 * c + 1000 * d; }
void negate(float *a, int n) { while (n--) a[n] = -a[n]; }
struct __attribute__((scalar_storage_order("big-endian"))) wire { int kind : 3, count : 11; };
struct wire longer(struct wire w) { return (struct wire){w.kind - 1, w.count + 300}; }
