/* A local is put where a register was just saved. */
#include "../../registers.h"

FUNCTION(work)
        push    BP
        mov     SP, BP
        push    BX
        sub     $16, SP
#ifdef FIXED
        movl    $77, -2*WORD(BP)
#else
        movl    $77, -WORD(BP) /* BUG */
#endif
        add     $16, SP
        pop     BX
        pop     BP
        ret

FUNCTION(main)
        push    BX
        call    work
        pop     BX
        xor     %eax, %eax
        ret
