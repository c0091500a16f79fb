"""It has no names for Python: compiled code uses it through _callbacks.pxd."""
