"""Sources to an ELF file, with the user's own compiler and flags."""

MISSING_SECTION = ".tracer.missing"
"""Where firmware that tracer links has a name for each thing that no file defines."""
