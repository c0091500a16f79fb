"""Turns suspicions into findings, in the program's own names."""
