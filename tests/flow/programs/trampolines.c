/* A nested function called through code on the stack, and a goto out of it. */
#define KEEP __attribute__((noipa))

KEEP int apply(int (*function)(int), int n) { return function(n) + 1; }
KEEP int after(int n) { volatile int copy = n; return copy; }

KEEP int outer(int base)
{
    __label__ out;
    volatile int total = 0;
    int nested(int n) { if (n < 0) goto out; return base + n; }
    total = apply(nested, 1);
    total = apply(nested, -1);
out:
    return after(total) + 1;
}

int main(void) { return outer(10) + outer(20) != 36; }
