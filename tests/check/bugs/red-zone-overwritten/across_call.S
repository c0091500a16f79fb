/* The callee's own push lands on what its caller left below the stack pointer. */
/* flags: -m64 */
#include "../../registers.h"

FUNCTION(one)
        push    BP
        mov     $1, %eax
        pop     BP
        ret

FUNCTION(main)
        movq    $41, -16(SP)
#ifdef FIXED
        sub     $24, SP
        call    one
        add     $24, SP
#else
        call    one /* BUG */
#endif
        add     -16(SP), AX
        xor     %eax, %eax
        ret
