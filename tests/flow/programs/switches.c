/* Jumps that stay in their frame: a table, computed gotos, and a loop back to the first byte. */
#define KEEP __attribute__((noipa))

KEEP int leaf(int n) { volatile int copy = n; return copy; }
KEEP int countdown(volatile int *n) { while (--*n) {} return 0; }

KEEP int table(int n)
{
    switch (n) {
    case 0: return leaf(7) + 1;
    case 1: return leaf(n) * 3;
    case 2: return leaf(n) - 9;
    case 3: return leaf(n) ^ 5;
    case 4: return leaf(n) << 2;
    default: return 0;
    }
}

KEEP int threaded(const char *code)
{
    static void *const operations[] = {&&stop, &&call};
    int total = 0;
    goto *operations[*code++ - '0'];
call:
    total += leaf(1);
    goto *operations[*code++ - '0'];
stop:
    return total;
}

int main(void)
{
    int n = 3, total = countdown(&n);
    total += table(4);
    return total + threaded("110") != 18;
}
