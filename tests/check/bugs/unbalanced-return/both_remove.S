/* The callee removes its argument, and so does the caller. */
#include "../../registers.h"

FUNCTION(callee)
        ret     $WORD

FUNCTION(caller)
        push    $1
        call    callee
#ifndef FIXED
        add     $WORD, SP
#endif
        ret /* BUG */

FUNCTION(main)
        push    $0
        call    caller
        pop     AX
        ret
