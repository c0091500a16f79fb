/* Start-up code and handlers as a chip's vendor lays them out. */
extern char _estack[];
int main(void);

void Default_Handler(void) { for (;;) {} }
void NMI_Handler(void) __attribute__((weak, alias("Default_Handler")));
void HardFault_Handler(void) { volatile char note[24]; note[0] = 1; for (;;) {} }
void SysTick_Handler(void) { volatile char ticks[40]; ticks[0] = 1; }
void UART_IRQHandler(void) { volatile char line[200]; line[0] = 1; }

__attribute__((naked)) void Reset_Handler(void) {
    __asm__("ldr r0, =_estack\n mov sp, r0\n bl main\n 1: b 1b\n .ltorg");
}

#ifndef PLACE
#define PLACE ".isr_vector"
#endif
__attribute__((section(PLACE), used)) void (*const table[])(void) = {
    (void (*)(void))_estack, Reset_Handler, NMI_Handler, HardFault_Handler,
    [7] = (void (*)(void))0xdeadbeef, /* Some chips keep a checksum here. */
    [15] = SysTick_Handler, [16] = Default_Handler, [18] = UART_IRQHandler,
};

#if __ARM_FEATURE_CMSE == 3
__attribute__((cmse_nonsecure_entry)) int gate(int x) { return x + 1; }
#endif

int main(void) { volatile char buffer[100]; buffer[0] = 1; return 0; }
