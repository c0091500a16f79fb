/* The epilogue releases less than the prologue reserved. */
#include "../../registers.h"

FUNCTION(main)
        sub     $32, SP
        movl    $0, 24(SP)
        xor     %eax, %eax
#ifdef FIXED
        add     $32, SP
#else
        add     $24, SP
#endif
        ret /* BUG */
