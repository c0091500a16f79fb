/* The callee's aligned store faults. */
#include "../../registers.h"

FUNCTION(vector)
        sub     $32-WORD, SP
        movaps  %xmm0, (SP) /* BUG */
        add     $32-WORD, SP
        ret

FUNCTION(main)
        push    BP
        mov     SP, BP
#ifdef FIXED
        sub     $PADDING, SP
#else
        sub     $PADDING+WORD, SP
#endif
        call    vector
        xor     %eax, %eax
        leave
        ret
