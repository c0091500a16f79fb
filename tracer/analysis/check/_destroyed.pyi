"""It has no names for Python: compiled code uses it through _memory.pxd."""
