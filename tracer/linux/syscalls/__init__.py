"""System calls: small typed functions, listed by number in `table.py`."""
