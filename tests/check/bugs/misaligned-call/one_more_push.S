/* Saving one more register spoils the alignment. */
/* flags: -no-pie */
#include "../../registers.h"

FUNCTION(main)
        push    BP
        mov     SP, BP
        push    BX
#ifdef FIXED
        sub     $PADDING+16-WORD, SP
#else
        sub     $PADDING, SP
#endif
        call    rand /* BUG */
        mov     -WORD(BP), BX
        xor     %eax, %eax
        leave
        ret
