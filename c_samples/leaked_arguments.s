# A bug: under cdecl the caller removes the arguments, and this loop never does.
# Look at esp, 16 bytes lower after each call. `leave` hides the leak, so the program still exits 0.
#
#     tracer check c_samples/leaked_arguments.s -m32

        .text
        .type   add, @function
add:
        mov     4(%esp), %eax
        add     8(%esp), %eax
        ret
        .size   add, . - add

        .globl  main
        .type   main, @function
main:
        push    %ebp
        mov     %esp, %ebp
        sub     $8, %esp
        movl    $10, -4(%ebp)           # rounds to go
1:      sub     $8, %esp                # aligns the call
        push    $2
        push    $1
        call    add                     # `add $16, %esp` belongs after this
        decl    -4(%ebp)
        jnz     1b
        xor     %eax, %eax
        leave
        ret
        .size   main, . - main

        .section .note.GNU-stack, "", @progbits
