/* What hand-written assembly does on purpose. */
/* flags: -no-pie */
#include "../registers.h"

FUNCTION(nothing)
        ret

FUNCTION(jumps_by_returning)
        push    $nothing
        ret

FUNCTION(retpoline)
        mov     $nothing, AX
        call    1f
2:      jmp     2b
1:      mov     AX, (SP)
        ret

FUNCTION(removes_its_argument)
        incl    WORD(SP)
        pop     CX
        add     $WORD, SP
        push    CX
        ret

FUNCTION(saves_by_moving)
        enter   $16, $0
        mov     BX, -WORD(BP)
        mov     $1, %ebx
        mov     -WORD(BP), BX
        movl    $0, -WORD(BP)
        lock orl $0, (SP)
        leave
        ret

FUNCTION(stacks_digits)
        mov     $5, %ecx
1:      push    CX
        call    nothing
        loop    1b
        mov     $5, %ecx
2:      pop     AX
        loop    2b
        ret

FUNCTION(on_another_stack)
        push    BX
        mov     SP, BX
        mov     $spare + 8192, SP
        call    getpid
        mov     BX, SP
        pop     BX
        ret

/* It is no global symbol, so it may have a convention of its own. */
counts_on:
        inc     CX
        ret

FUNCTION(returns_a_pair)
        mov     $1, %edx
        mov     $9, %ecx
        ret

FUNCTION(uses_what_it_is_handed)
        xor     %ecx, %ecx
        xor     %edx, %edx
        call    counts_on
        mov     CX, AX
        call    returns_a_pair
        add     DX, AX
        push    CX
        pop     CX
        ret

FUNCTION(main)
        call    uses_what_it_is_handed
        call    jumps_by_returning
        call    retpoline
        push    $1
        call    removes_its_argument
        call    saves_by_moving
        call    stacks_digits
        call    on_another_stack
        call    1f
1:      pop     AX
        xor     %eax, %eax
        ret

        .bss
        .balign 16
spare:  .skip   8192
