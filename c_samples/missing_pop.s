# A bug: forgetful pushes ebp and never pops it.
# Look at where its `ret` goes: it takes the saved ebp for a return address, and the program dies.
#
#     tracer check c_samples/missing_pop.s -m32

        .text
        .type   forgetful, @function
forgetful:
        push    %ebp
        mov     %esp, %ebp
        mov     $0, %eax
        ret                             # `pop %ebp` belongs before this
        .size   forgetful, . - forgetful

        .globl  main
        .type   main, @function
main:
        push    %ebp
        mov     %esp, %ebp
        sub     $8, %esp
        call    forgetful
        leave
        ret
        .size   main, . - main

        .section .note.GNU-stack, "", @progbits
