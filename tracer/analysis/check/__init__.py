"""Finds stack bugs in one pass over a run. docs/check.md says how."""
