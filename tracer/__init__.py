"""See what a C program does to its stack."""

__version__ = "0.1.0"
