/* pop moves the stack pointer and erases nothing.
 * Look at the old value of each later write: the call overwrites the 0x11 that was popped,
 * and the callee's push overwrites the 0x22.
 *
 *     tracer run c_samples/push_pop.S -m32 --old
 */

#ifdef __x86_64__
#define SCRATCH %rcx
#else
#define SCRATCH %ecx
#endif

        .text
        .globl  main
        .type   main, @function
main:
        push    $0x11
        push    $0x22
        pop     SCRATCH
        pop     SCRATCH
        call    reuse
        xor     %eax, %eax
        ret
        .size   main, . - main

        .type   reuse, @function
reuse:
        push    $0x33
        pop     SCRATCH
        ret
        .size   reuse, . - reuse

        .section .note.GNU-stack, "", @progbits
