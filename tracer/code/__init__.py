"""What a function does to its frame, from the ELF file alone."""
