/* What only assembly and linkers write for Cortex-M. */
    .syntax unified
    .thumb

.macro function name
    .globl \name
    .type \name, %function
\name:
.endm

    .text
function main
    push {r4, lr}
    movs r0, #0
    bl conditional
    movs r0, #1
    bl conditional
    bl shared
    bl in_ram
    bl hidden
    bl backwards
    movs r0, #0
    pop {r4, pc}
    .size main, . - main

/* Each side of the block leaves its own depth. */
function conditional
    push {r4, lr}
    sub sp, #8
    cmp r0, #0
#ifdef __thumb2__
    itet eq
    addeq sp, #8
    subne sp, #16
    popeq {r4, pc}
    add sp, #16
#endif
    add sp, #8
    pop {r4, pc}
    .size conditional, . - conditional

/* A subroutine within the function, as in libgcc's floating point. */
function shared
    push {r4, lr}
    bl 1f
    pop {r4, pc}
1:  sub sp, #48
    add sp, #48
    bx lr
    .size shared, . - shared

/* The pool's words would read as `sub sp, #508`. */
function hidden
    ldr r0, =0xb0ffb0ff
    b 1f
    .ltorg
1:  bx lr
    .size hidden, . - hidden

/* Its way out lies before its symbol, as in newlib's strcmp. */
2:  sub sp, #16
    add sp, #24
    bx lr
function backwards
    sub sp, #8
    b 2b
    .size backwards, . - backwards

function to_process_stack
    msr psp, r0
    bx lr
    .size to_process_stack, . - to_process_stack

/* Too far for `bl`, so the linker adds a veneer. */
    .section .ramfunc, "ax", %progbits
function in_ram
    sub sp, #400
    add sp, #400
    bx lr
    .size in_ram, . - in_ram
