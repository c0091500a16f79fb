/* One path skips the epilogue. */
#include "../../registers.h"

FUNCTION(find)
        push    BX
        mov     $3, %ebx
        cmp     $3, %ebx
#ifdef FIXED
        je      1f
#else
        je      2f
#endif
1:      pop     BX
2:      ret /* BUG */

FUNCTION(main)
        call    find
        xor     %eax, %eax
        ret
