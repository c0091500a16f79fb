// Each frame of a recursion catches, calls and throws again, with arguments still pushed.
#define KEEP __attribute__((noipa))

KEEP int after(int n) { volatile int copy = n; return copy; }

KEEP int descend(int depth, long a, long b, long c, long d, long e, long f, long g)
{
    if (!depth)
        throw 1;
    try {
        return descend(depth - 1, b, c, d, e, f, g, a) + 1;
    } catch (int) {
        if (after(depth) < 2)
            throw;
    }
    return 0;
}

int main() { return descend(3, 1, 2, 3, 4, 5, 6, 7) != 1; }
