/* Unset bytes are copied, passed, returned, swapped and masked, but never used. */
#include <complex.h>
#include <stdbool.h>
#include "../support.h"

struct padded { char tag; double value; short small; };
struct optional { bool present; int value; };
struct mixed { float x; int unset; };
struct large { int used; char name[300]; };
struct bits { unsigned a : 3; signed b : 9; unsigned c : 1; unsigned long long d : 40; };
union either { char letter; long double wide; };

CALLED struct optional nothing(void)
{
    struct optional result;
    result.present = false;
    return result;
}

CALLED struct padded same(struct padded value) { return value; }

CALLED float first(struct mixed value) { return value.x; }

CALLED void swap(void *left, void *right, size_t size)
{
    for (char *a = left, *b = right; size--; a++, b++) {
        char kept = *a;
        *a = *b;
        *b = kept;
    }
}

CALLED int by_tag(const void *a, const void *b)
{
    return ((struct padded *)a)->tag - ((struct padded *)b)->tag;
}

struct optional global;

int main(void)
{
    struct padded pair[2];
    for (int i = 0; i < 2; i++)
        pair[i].tag = i, pair[i].value = i;
    swap(pair, pair + 1, sizeof *pair);
    qsort(pair, 2, sizeof *pair, by_tag);
    struct padded *heap = malloc(sizeof *heap);
    *heap = same(pair[0]);
    fwrite(pair, sizeof pair, 1, tmpfile());
    struct optional none = nothing();
    global = none;
    printf("%d %d\n", heap->tag, none.present ? none.value : 0);
    struct mixed mixed;
    mixed.x = 1;
    sink = first(mixed);
    struct large large, copy;
    large.used = 1;
    strcpy(large.name, text("short"));
    copy = large;
    puts(hide(copy.name));
    struct bits bits;
    bits.b = number(-3), bits.d = number(7), bits.c = 1;
    bits.b += bits.c;
    hide(&bits);
    if (bits.b == -2 && bits.d)
        sink = bits.b;
    union either one, two;
    one.letter = 'x';
    two = *(union either *)hide(&one);
    long double wide = number(1), wider[2] = {wide, wide * 2};
    double complex z;
    __real__ z = 1, __imag__ z = 2;
    printf("%c %Lf %f %s\n", two.letter, wider[number(1)], creal(z), large.name);
}
