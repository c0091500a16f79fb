/* A call that only reads the program counter, and a return that pops its arguments. */
#define KEEP __attribute__((noipa))
#ifdef __i386__
#define POPS __attribute__((stdcall))
#else
#define POPS
#endif

KEEP POPS int popper(int a, int b) { volatile int sum = a + b; return sum; }

KEEP int where(void)
{
    void *pc;
    __asm__ volatile("call 1f\n1: pop %0" : "=r"(pc));
    return popper(1, 2) + (pc != 0);
}

int main(void) { return where() + popper(3, 4) != 11; }
