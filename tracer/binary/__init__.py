"""What an ELF file says: segments, symbols, debug information and instructions."""
