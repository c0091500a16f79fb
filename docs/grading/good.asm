; int sum(const int *a, int n)
        global  sum
        section .text
sum:    xor     eax, eax
.next:  dec     esi
        js      .done
        add     eax, [rdi + 4*rsi]
        jmp     .next
.done:  ret

        section .note.GNU-stack
