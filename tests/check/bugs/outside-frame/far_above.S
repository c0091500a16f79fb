/* A write to 100 bytes above the frame pointer. */
#include "../../registers.h"

FUNCTION(careless)
        push    BP
        mov     SP, BP
        sub     $16, SP
#ifdef FIXED
        movl    $42, -4(BP)
#else
        movl    $42, 100(BP) /* BUG */
#endif
        leave
        ret

FUNCTION(main)
        sub     $200, SP
        call    careless
        add     $200, SP
        xor     %eax, %eax
        ret
