"""The worst case of each root, from the call graph alone."""
