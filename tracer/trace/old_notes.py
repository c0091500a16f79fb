"""Format 1 has a run's notices only as sentences, which this reads back."""

import os
import re
from collections.abc import Iterator, Sequence

from tracer.linux.probes import asks_a_service
from tracer.notices import Notice, Topic
from tracer.record.recording import Catalog

_FILES = re.compile(r"the program was refused (.*); (--allow-read PATH lets it in)", re.DOTALL)
_CALL = re.compile(r"system call (\w+) failed")
_OTHER_CALLS = {
    "mmap failed": "mmap",
    "a thread could not start": "clone",
    "the program set a resource limit": "setrlimit",
}


def notices_in(notes: Sequence[str], catalog: Catalog) -> Iterator[Notice]:
    """They do not say who asked. So the C library did, if it tried a name service and the user's
    files do not name the thing."""
    asked = asks_a_service([function.name for function in catalog.functions if not function.user])

    def is_probe(name: str) -> bool:
        return asked and not any(os.fsencode(name) + b"\0" in m.data for m in catalog.modules)

    for note in (note.removesuffix(".") for note in notes):
        others = (name for start, name in _OTHER_CALLS.items() if note.startswith(start))
        if files := _FILES.fullmatch(note):
            for path in files[1].split(", "):
                is_own = path.startswith(("/etc/", "/proc/", "/run/")) and is_probe(path)
                kind = Topic.REMARK if is_own else Topic.FILE
                yield Notice(kind, path, f"the program was refused {path}", files[2])
        elif name := call[1] if (call := _CALL.match(note)) else next(others, ""):
            is_own = name.startswith("socket") and is_probe("socket")
            yield Notice(Topic.REMARK if is_own else Topic.SYSTEM_CALL, name, note)
        else:
            yield Notice(Topic.ERROR if note.startswith("a mapping of") else Topic.REMARK, "", note)
