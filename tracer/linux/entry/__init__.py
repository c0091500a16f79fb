"""Calls one function of a program, for `--entry`."""
