/* Locals are used with no `sub` to make room for them. */
#include "../../registers.h"

FUNCTION(main)
        push    BP
        mov     SP, BP
#ifdef FIXED
        sub     $256, SP
#endif
        movl    $1, -200(BP) /* BUG */
        xor     %eax, %eax
        leave
        ret
