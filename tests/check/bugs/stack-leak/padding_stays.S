/* The padding that aligns a library call is never given back. */
/* flags: -no-pie */
#include "../../registers.h"

FUNCTION(main)
        push    BP
        mov     SP, BP
        sub     $16+PADDING, SP
        movl    $5, -4(BP)
1:      sub     $16, SP
        call    getpid /* BUG */
#ifdef FIXED
        add     $16, SP
#endif
        decl    -4(BP)
        jnz     1b
        xor     %eax, %eax
        leave
        ret
