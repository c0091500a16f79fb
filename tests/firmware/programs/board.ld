ENTRY(Reset_Handler)
MEMORY {
    FLASH (rx) : ORIGIN = 0x08000000, LENGTH = 512K
    RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 64K
}
_estack = ORIGIN(RAM) + LENGTH(RAM);
_Min_Stack_Size = 0x400;
SECTIONS {
    .isr_vector : { KEEP(*(.isr_vector)) } > FLASH
    .text : { KEEP(*(.first)) *(.text*) *(.rodata*) } > FLASH
    .gnu.sgstubs 0x08070000 : { *(.gnu.sgstubs*) } > FLASH
    .data : { *(.ramfunc) *(.data*) } > RAM AT > FLASH
    .bss : { *(.bss*) } > RAM
}
