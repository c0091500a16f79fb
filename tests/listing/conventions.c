/* The names say nothing. test_conventions.py knows which is which. */
#define F(...) __attribute__((noipa, ##__VA_ARGS__))

struct three { long a, b, c; };
volatile int sink;

F() int other(int a, int b) { return a * b + sink; }

#ifdef __i386__
F(stdcall) int alpha(int a, int b, int c) { return a + b * c; }
F(cdecl) int bravo(int a, int b, int c) { return a + b * c; }
F(fastcall) int charlie(int a, int b, int c) { return a + b * c; }
F(fastcall) int delta(int a, int b) { return a - b; }
F(fastcall) int echo(int a) { return a + 1; }
F(thiscall) int foxtrot(int a, int b) { return a - b; }
F(regparm(3)) int golf(int a, int b, int c, int d) { return a + b * c - d; }
F(regparm(1)) int hotel(int a) { return a * 3; }
F(cdecl) struct three india(long a) { return (struct three){a, a, a}; }
F(cdecl) struct three juliet(void) { return (struct three){1, 2, 3}; }
F(stdcall) int kilo(int a) { return a; }
F(fastcall) int lima(int a, int b) { return other(a, b) + 1; }
F(stdcall) int mike(int a, int b, int c) { return alpha(c, b, a); }
F(cdecl) int november(void) { return sink; }
F(stdcall) void oscar(int *p) { *p = *p != 0; }

int main(void)
{
    int n = alpha(1, 2, 3) + bravo(1, 2, 3) + charlie(1, 2, 3) + delta(1, 2) + echo(1);
    n += foxtrot(1, 2) + golf(1, 2, 3, 4) + hotel(1) + india(1).b + juliet().c + kilo(1);
    n += lima(1, 2) + mike(1, 2, 3) + november();
    oscar(&n);
    return n - 1;
}
#else
F(ms_abi) int alpha(int a, int b, int c, int d, int e) { return a + b * c - d * e; }
F(sysv_abi) int bravo(int a, int b, int c, int d, int e, int f, int g) { return a + b * c - d * e + f * g; }
F(ms_abi) int charlie(int a) { return a + 1; }
F(sysv_abi) int delta(int a, int b, int c, int d) { return d + 1; }
F(ms_abi) int echo(int a, int b) { return other(a, b) + 1; }
F(sysv_abi) int foxtrot(int a, int b, int c, int d) { return c * d; }
F(ms_abi) double golf(int a, double b) { return a * b; }
F(sysv_abi) double hotel(int a, double b) { return a * b; }
F(ms_abi) struct three india(long a) { return (struct three){a, a, a}; }
F(sysv_abi) int juliet(void) { return sink; }

int main(void)
{
    sink = alpha(1, 2, 3, 4, 5) + bravo(1, 2, 3, 4, 5, 6, 7) + charlie(1) + delta(1, 2, 3, 4);
    sink = echo(1, 2) + foxtrot(1, 2, 3, 4) + golf(1, 2) + hotel(1, 2) + india(1).b + juliet();
    return 0;
}
#endif
