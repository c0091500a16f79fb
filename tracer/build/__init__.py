"""Sources to an ELF file, with the user's own compiler and flags."""
