/* Many kinds of type and location, in a program that needs no library. */
#include <stdarg.h>
#define KEEP __attribute__((noipa))

typedef enum { LEFT, RIGHT = 7 } side;
typedef struct node {
    struct node *next;
    union { float real; unsigned char bytes[4]; };
    unsigned flag : 1, rest : 9;
    side side;
} node;
struct pair { long first; double second; };

static inline int twice(int n) { int doubled = 2 * n; return doubled; }
KEEP struct pair make(node copy, const char *name) { return (struct pair){*name, copy.real}; }
KEEP int apply(int (*function)(int), int n) { return function(n) + twice(n); }
KEEP int depth(int n) { volatile short mine[2][3] = {{n}}; return n ? depth(n - 1) + mine[0][0] : 0; }

KEEP int total(int count, ...)
{
    volatile int values[count];
    va_list list;
    va_start(list, count);
    for (int i = 0; i < count; i++)
        values[i] = va_arg(list, int);
    va_end(list);
    return values[0] + values[count - 1];
}

int main(void)
{
    node first = {&first, {1.5f}, 1, 300, RIGHT};
    char name[8] = "name";
    struct pair pair = make(first, name);
    return apply(depth, 2) + total(3, 1, 2, (int)pair.first) != 118;
}
