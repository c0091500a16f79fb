/* Three arguments are pushed, and two removed. */
#include "../../registers.h"

FUNCTION(take)
        mov     WORD(SP), %eax
        ret

FUNCTION(main)
        push    BP
        mov     SP, BP
        mov     $4, %ecx
1:      push    $3
        push    $2
        push    $1
        call    take /* BUG */
#ifdef FIXED
        add     $3*WORD, SP
#else
        add     $2*WORD, SP
#endif
        loop    1b
        xor     %eax, %eax
        leave
        ret
