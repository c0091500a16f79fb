"""The guest's machine and kernel: memory, CPU, loader and system calls."""
