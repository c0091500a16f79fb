/* RV32 jumps to a sum. */
    .option norvc
.macro function name
    .globl \name
    .type \name, @function
\name:
.endm

function main
    li a0, 4
    tail fill
    .size main, . - main

/* It calls into a row of stores. */
function fill
    addi sp, sp, -16
1:  auipc t0, %pcrel_hi(3f)
    add a1, a0, t0
    mv t0, ra
    jalr %pcrel_lo(1b)(a1)
    mv ra, t0
    addi sp, sp, 16
    ret
3:  sb zero, 0(sp)
    sb zero, 1(sp)
    sb zero, 2(sp)
    ret
    .size fill, . - fill

function leap
    jr 8(a0)
    .size leap, . - leap
