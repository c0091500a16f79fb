"""Where snapshots are kept unless the user says otherwise."""

import re
import zlib

DIRECTORY = "stack_snapshots"
SUFFIX = ".stack"

_LONGEST_NAME = 100


def file_stem(name: str) -> str:
    """A name that every file system takes. Names that differ give stems that differ."""
    plain = re.sub(r"[^A-Za-z0-9_.\[\]=,+-]|^\.", "_", name)[:_LONGEST_NAME]
    return name if plain == name else f"{plain}~{zlib.crc32(ascii(name).encode()):08x}"
