"""Bounds, with what keeps a root from having one, in each format."""
