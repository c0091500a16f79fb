/* bx is used as a scratch register. */
#include "../../registers.h"

FUNCTION(twice)
#ifdef FIXED
        mov     $21, %ecx
#else
        mov     $21, %ebx /* BUG */
#endif
        ret

FUNCTION(main)
        push    BX
        call    twice
        pop     BX
        xor     %eax, %eax
        ret
