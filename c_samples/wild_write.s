# A bug: careless takes no arguments, yet writes to [ebp+100].
# Look at whose bytes those are: one of main's locals changes, and main returns 42, not 0.
#
#     tracer check c_samples/wild_write.s -m32

        .text
        .type   careless, @function
careless:
        push    %ebp
        mov     %esp, %ebp
        movl    $42, 100(%ebp)          # far above this frame
        pop     %ebp
        ret
        .size   careless, . - careless

        .globl  main
        .type   main, @function
main:
        push    %ebp
        mov     %esp, %ebp
        sub     $104, %esp
        movl    $0, -12(%ebp)
        call    careless
        mov     -12(%ebp), %eax
        leave
        ret
        .size   main, . - main

        .section .note.GNU-stack, "", @progbits
