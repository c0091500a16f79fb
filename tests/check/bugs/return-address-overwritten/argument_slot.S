/* The first argument is taken to be one word above the frame pointer. */
#include "../../registers.h"

FUNCTION(reset)
        push    BP
        mov     SP, BP
#ifdef FIXED
        movl    $0, 2*WORD(BP)
#else
        movl    $0, WORD(BP) /* BUG */
#endif
        pop     BP
        ret

FUNCTION(main)
        push    AX
        call    reset
        pop     AX
        xor     %eax, %eax
        ret
