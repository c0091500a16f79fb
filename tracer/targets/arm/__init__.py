"""Cortex-M: the Thumb instructions of ARMv6-M to ARMv8-M."""
