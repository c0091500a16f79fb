/* A call may destroy cx but must preserve bx.
 * Look at who saves which, and in whose frame: main pushes its cx (0xC) before the call,
 * and worker pushes main's bx (0xB) before using that register.
 *
 *     tracer run c_samples/saved_registers.S -m32
 */

#ifdef __x86_64__
#define BX %rbx
#define CX %rcx
#else
#define BX %ebx
#define CX %ecx
#endif

        .text
        .type   worker, @function
worker:
        push    BX                      /* callee-saved: put it back before returning */
        mov     $1, %ebx
        mov     $2, %ecx                /* caller-saved: free to use */
        pop     BX
        ret
        .size   worker, . - worker

        .globl  main
        .type   main, @function
main:
        push    BX                      /* main is a callee too */
        mov     $0xB, %ebx
        mov     $0xC, %ecx
        push    CX
        push    CX                      /* twice, to keep the stack aligned to 16 bytes */
        call    worker
        pop     CX
        pop     CX
        lea     -0x17(BX, CX), %eax     /* 0 if both survived */
        pop     BX
        ret
        .size   main, . - main

        .section .note.GNU-stack, "", @progbits
