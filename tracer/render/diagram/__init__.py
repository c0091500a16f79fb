"""Frames and stacks as a column of boxes, high addresses on top, in text or SVG."""
