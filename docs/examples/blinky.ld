ENTRY(Reset_Handler)
_estack = 0x20002000;
_Min_Stack_Size = 512;

SECTIONS
{
    .text 0x08000000 : { KEEP(*(.isr_vector)) *(.text*) *(.rodata*) }
    .bss 0x20000000 : { *(.bss*) }
}
