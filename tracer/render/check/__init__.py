"""Puts the bugs that `check` finds into words, in the program's own names."""
