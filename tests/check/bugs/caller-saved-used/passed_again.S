/* An argument is set once for two calls. */
/* flags: -m64 */
#include "../../registers.h"

FUNCTION(main)
        push    BX
        lea     greeting(%rip), %rdi
        call    puts
#ifdef FIXED
        lea     greeting(%rip), %rdi
#endif
        call    puts /* BUG */
        pop     BX
        xor     %eax, %eax
        ret

        .data
greeting: .string "hello"
