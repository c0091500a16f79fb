/* Registers are popped in the order in which they were pushed. */
#include "../../registers.h"

FUNCTION(work)
        push    BX
        push    KEPT
#ifdef FIXED
        pop     KEPT
#else
        pop     BX /* BUG */
#endif
#ifdef FIXED
        pop     BX
#else
        pop     KEPT /* BUG */
#endif
        ret

FUNCTION(main)
        push    BX
        push    KEPT
        mov     $1, BX
        mov     $2, KEPT
        call    work
        pop     KEPT
        pop     BX
        xor     %eax, %eax
        ret
