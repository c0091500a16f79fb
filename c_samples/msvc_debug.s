# The kind of frame that Visual C++ makes in a debug build.
# Look for 0xE4 bytes reserved, ebx, esi and edi saved, and the `rep stosd` that fills the frame
# with 0xCCCCCCCC. Add changes its parameter, a copy: main's variable stays 10.
#
#     tracer run c_samples/msvc_debug.s -m32 --syntax intel

        .intel_syntax noprefix
        .text
        .type   Add, @function
Add:
        push    ebp
        mov     ebp, esp
        sub     esp, 0xE4
        push    ebx
        push    esi
        push    edi
        lea     edi, [ebp - 0xE4]
        mov     ecx, 0xE4 / 4
        mov     eax, 0xCCCCCCCC
        rep stosd
        mov     eax, [ebp + 12]
        add     [ebp + 8], eax                  # x += y
        mov     eax, [ebp + 8]
        mov     [ebp - 8], eax                  # z = x
        pop     edi
        pop     esi
        pop     ebx
        mov     esp, ebp
        pop     ebp
        ret
        .size   Add, . - Add

        .globl  main
        .type   main, @function
main:
        push    ebp
        mov     ebp, esp
        sub     esp, 16
        mov     dword ptr [ebp - 4], 10         # a
        mov     dword ptr [ebp - 8], 20         # b
        push    dword ptr [ebp - 8]
        push    dword ptr [ebp - 4]
        call    Add
        add     esp, 8
        sub     eax, [ebp - 4]                  # 30 - a - b = 0
        sub     eax, [ebp - 8]
        leave
        ret
        .size   main, . - main

        .section .note.GNU-stack, "", @progbits
