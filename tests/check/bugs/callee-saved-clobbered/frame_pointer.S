/* A frame pointer is set up without saving the caller's. */
#include "../../registers.h"

FUNCTION(work)
#ifdef FIXED
        push    BP
#endif
        mov     SP, BP /* BUG */
#ifdef FIXED
        pop     BP
#endif
        ret

FUNCTION(main)
        push    BP
        call    work
        pop     BP
        xor     %eax, %eax
        ret
