/* A counter in the frame is never set to zero. */
#include "../../registers.h"

FUNCTION(main)
        push    BP
        mov     SP, BP
        sub     $16, SP
#ifdef FIXED
        movl    $0, -4(BP)
#endif
        cmpl    $5, -4(BP) /* BUG */
        je      1f
1:      xor     %eax, %eax
        leave
        ret
