/* Who passes what where, and who cleans up.
 * With -m32: cdecl's caller removes the arguments, stdcall's `ret $12` does, and fastcall takes
 * two in ecx and edx. With -m64: System V takes six in registers and the seventh on the stack;
 * Microsoft's takes four, and the caller reserves a home for them.
 *
 *     tracer frames c_samples/conventions.c -m32
 */

#ifdef __i386__

__attribute__((noipa, cdecl)) int with_cdecl(int a, int b, int c) { return a + b + c; }
__attribute__((noipa, stdcall)) int with_stdcall(int a, int b, int c) { return a + b + c; }
__attribute__((noipa, fastcall)) int with_fastcall(int a, int b, int c) { return a + b + c; }

int main(void)
{
    int total = with_cdecl(1, 2, 3);
    total += with_stdcall(4, 5, 6);
    total += with_fastcall(7, 8, 9);
    return total == 45 ? 0 : 1;
}

#else

__attribute__((noipa, sysv_abi)) int with_sysv(int a, int b, int c, int d, int e, int f, int g)
{
    return a + b + c + d + e + f + g;
}

__attribute__((noipa, ms_abi)) int with_ms(int a, int b, int c, int d, int e)
{
    return a + b + c + d + e;
}

int main(void)
{
    int total = with_sysv(1, 2, 3, 4, 5, 6, 7);
    total += with_ms(8, 9, 10, 11, 12);
    return total == 78 ? 0 : 1;
}

#endif
