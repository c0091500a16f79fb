/* A variable of every kind of type, for comparison with gdb. */
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum colour { RED, GREEN = 5, BLUE = -1 };
struct point { int x, y; };
struct mixed { char tag; double weight; struct point corners[2]; };
struct flags { unsigned ready : 1, mode : 3; int delta : 5; };
struct header { unsigned version : 4, length : 4; short port; int delta : 11; };
union number { float real; uint32_t bits; };
int counter[4];

static int twice(int n) { return 2 * n; }

long double measure(struct mixed shape, float scale, long double bias, char unit, int *where)
{
    long double total = shape.weight * scale + bias + unit + *where;
    return total;
}

int rows(int count)
{
    int squares[count];
    for (int i = 0; i < count; i++)
        squares[i] = i * i;
    return squares[count - 1];
}

int aligned(int seed)
{
    _Alignas(64) int block[3] = {seed, seed + 1, seed + 2};
    return twice(block[2]);
}

/* On x86-64, gcc reserves the register save area before it realigns. */
int aligned_varargs(int count, ...)
{
    _Alignas(32) int block[2] = {count, 0};
    va_list rest;
    va_start(rest, count);
    block[1] = va_arg(rest, int);
    va_end(rest);
    return block[1];
}

int main(void)
{
    signed char small = -3;
    unsigned long long large = 18446744073709551615ull;
    float third = 1.0f / 3;
    double tiny = 1e-300;
    bool yes = true;
    enum colour colour = BLUE;
    char word[8];
    int cells[12] = {1, 2, 3};
    struct mixed shape = {'s', 2.5, {{1, 2}, {3, 4}}};
    struct flags flags = {1, 5, -7};
    struct header header = {4, 5, -300, -7};
    union number number = {1.5f};
    const char *greeting = "hi\n";
    int (*function)(int) = twice;
    int *cell = &cells[3], *global = &counter[1], *member = &shape.corners[1].y, *nothing = 0;
    struct mixed *whole = &shape;
    strcpy(word, "abc");
    long double result = measure(shape, third, 0.1L, 'm', member);
    int last = rows(5) + aligned(7) + aligned_varargs(1, 0);
    return last != 34;
}
