/* Prints what the instructions that use the stack, a branch or a saved state do. */
#include <stdio.h>

#ifdef __x86_64__
#define R "%%r"
#else
#define R "%%e"
#endif

static char area[512] __attribute__((aligned(16)));

#define SHOW(text)                                                                                \
    do {                                                                                          \
        long a = 5, c = 3;                                                                        \
        __asm__ volatile(text : "+a"(a), "+c"(c) : "S"(area) : "dx", "memory");                   \
        printf("%s: %lx %lx\n", text, a, c);                                                      \
    } while (0)

/* What a careless caller leaves behind: the x87 stack overflows, and then gives NaNs. */
static void leak_x87_registers(void)
{
    for (int i = 0; i < 9; i++) {
        volatile long double one = 1;
        printf("%Lg\n", one + one);
        __asm__ volatile("fld1");
    }
    __asm__ volatile("fninit");
}

int main(void)
{
    SHOW("mov %%cs, %%eax; mov %%ss, %%ecx");
    SHOW("push " R "sp; pop " R "ax; sub " R "sp, " R "ax");
    SHOW("push $1; push $2; pop (" R "sp); pop " R "ax");
    SHOW("pushw $7; pushw $-1; popw %%ax; popw %%cx");
    SHOW("mov " R "sp, " R "ax; enter $24, $2; sub " R "sp, " R "ax; leave");
    SHOW("1: add %%ecx, %%eax; loop 1b");
    SHOW("1: dec %%eax; loopne 1b; jecxz 2f; inc %%eax; 2:");
    SHOW("push $0x30d7; popf; pushf; pop " R "ax");
    SHOW("pushf; xorl $0x200000, (" R "sp); popf; pushf; pop " R "ax; and $0x200000, %%eax");
    SHOW("cmp $6, %%eax; cmpxchg8b (" R "si); setc %%cl");
    SHOW("fld1; fnsave (" R "si); frstor (" R "si); fistpl (" R "si); mov (" R "si), %%eax");
    SHOW("fldpi; fxsave (" R "si); fninit; fxrstor (" R "si); fistpl (" R "si); mov (" R "si), %%eax");
    SHOW("fnstcw (" R "si); stmxcsr 4(" R "si); movzwl (" R "si), %%eax; mov 4(" R "si), %%ecx");
#ifndef __x86_64__
    SHOW("pusha; incl 28(%%esp); popa");
    SHOW("push %%ds; pop %%es; push %%gs; pop %%fs; mov %%fs:0, %%eax; sub %%gs:0, %%eax");
#endif
    leak_x87_registers();
}
