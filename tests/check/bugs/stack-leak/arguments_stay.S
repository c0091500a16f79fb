/* Arguments are pushed in a loop and never removed. */
#include "../../registers.h"

FUNCTION(take)
        ret

FUNCTION(main)
        push    BP
        mov     SP, BP
        mov     $10, %ecx
1:      push    $2
        push    $1
        call    take /* BUG */
#ifdef FIXED
        add     $2*WORD, SP
#endif
        dec     %ecx
        jnz     1b
        xor     %eax, %eax
        leave
        ret
