/* The function leaves by a jump, with the register still changed. */
#include "../../registers.h"

FUNCTION(finish)
        ret

FUNCTION(work)
#ifdef FIXED
        mov     $9, CX
#else
        mov     $9, KEPT /* BUG */
#endif
        jmp     finish

FUNCTION(main)
        push    KEPT
        call    work
        pop     KEPT
        xor     %eax, %eax
        ret
