"""RV32, with the M, A and C extensions."""
