/* main calls the library straight away. */
/* flags: -no-pie */
#include "../../registers.h"

FUNCTION(main)
#ifdef FIXED
        sub     $16-WORD, SP
#endif
        call    getpid /* BUG */
#ifdef FIXED
        add     $16-WORD, SP
#endif
        xor     %eax, %eax
        ret
