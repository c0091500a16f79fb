"""A run as people read it: each call, write and return, with its reason."""
