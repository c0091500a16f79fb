/* Lets one assembly program serve both bitnesses. */
#ifdef __x86_64__
#define WORD 8
#define AX %rax
#define BX %rbx
#define CX %rcx
#define DX %rdx
#define BP %rbp
#define SP %rsp
#define KEPT %r12
#else
#define WORD 4
#define AX %eax
#define BX %ebx
#define CX %ecx
#define DX %edx
#define BP %ebp
#define SP %esp
#define KEPT %esi
#endif

/* What aligns the stack after the return address and one push. */
#define PADDING (16 - 2 * WORD)
#define FUNCTION(name) .globl name; .type name, @function; name:

        .section .note.GNU-stack, "", @progbits
        .text
