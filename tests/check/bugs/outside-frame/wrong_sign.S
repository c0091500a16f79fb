/* A missing minus sign puts a local into the caller's. */
#include "../../registers.h"

FUNCTION(callee)
        push    BP
        mov     SP, BP
        sub     $32, SP
#ifdef FIXED
        movl    $1, -24(BP)
#else
        movl    $1, 24(BP) /* BUG */
#endif
        leave
        ret

FUNCTION(main)
        push    BP
        mov     SP, BP
        sub     $32, SP
        movl    $0, -8-2*WORD(BP)
        call    callee
        xor     %eax, %eax
        leave
        ret
