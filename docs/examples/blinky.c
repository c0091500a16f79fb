/* The smallest Cortex-M program with interrupts. blinky.ld places it. */
extern char _estack[];
volatile unsigned ticks;

static void log_byte(char byte)
{
    volatile char line[96];
    line[0] = byte;
}

void SysTick_Handler(void) { ticks++; }
void UART_Handler(void) { log_byte('u'); }

void Reset_Handler(void)
{
    for (;;)
        log_byte(ticks);
}

__attribute__((section(".isr_vector"), used)) static void *const vectors[] = {
    _estack, Reset_Handler, [15] = SysTick_Handler, UART_Handler,
};
