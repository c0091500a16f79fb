/* A callee stores its result over its caller's saved register. */
#include "../../registers.h"

FUNCTION(answer)
#ifdef FIXED
        mov     $42, %eax
#else
        movl    $42, WORD(SP) /* BUG */
#endif
        ret

FUNCTION(main)
        push    KEPT
        call    answer
        pop     KEPT
        xor     %eax, %eax
        ret
