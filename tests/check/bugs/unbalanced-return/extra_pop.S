/* One pop too many. */
#include "../../registers.h"

FUNCTION(greedy)
        push    AX
        pop     AX
#ifndef FIXED
        pop     CX
#endif
        ret /* BUG */

FUNCTION(main)
        push    $0
        call    greedy
        pop     AX
        ret
