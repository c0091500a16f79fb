/* The saved frame pointer is never popped. */
#include "../../registers.h"

FUNCTION(forgetful)
        push    BP
        mov     SP, BP
#ifdef FIXED
        pop     BP
#endif
        ret /* BUG */

FUNCTION(main)
        call    forgetful
        xor     %eax, %eax
        ret
