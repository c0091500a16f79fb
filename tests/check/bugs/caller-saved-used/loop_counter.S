/* A loop counts in a register that the function which it calls is free to change. */
#include "../../registers.h"

FUNCTION(work)
        mov     $1, %ecx
        ret

FUNCTION(main)
        mov     $3, %ecx
1:
#ifdef FIXED
        push    CX
        call    work
        pop     CX
#else
        call    work
#endif
        loop    1b /* BUG */
        xor     %eax, %eax
        ret
