"""Turns symbol names into the names that the programmer wrote."""

import ctypes
import re
from collections.abc import Callable
from functools import cache

_CLONE = re.compile(r"(\.(isra|constprop|part|cold|lto_priv|localalias|llvm|\d+))+$")


def origin(name: str) -> str:
    """The function that gcc cloned or split to make `name`: `f.isra.0` gives `f`."""
    return _CLONE.sub("", name) or name


def spellings(name: str) -> tuple[str, ...]:
    """What people call a function: a clone by its origin too, and C++ without parameters."""
    return name, origin(name), name.partition("(")[0]


@cache
def demangle(name: str) -> str:
    """A C++ name as it is written in source. Any other name is returned as it is."""
    return _demangler()(name) if name.startswith("_Z") else name


@cache
def _demangler() -> Callable[[str], str]:
    # libstdc++ is there wherever tracer is: pyarrow links against it.
    cxa_demangle = ctypes.CDLL("libstdc++.so.6")["__cxa_demangle"]
    cxa_demangle.restype = ctypes.c_void_p
    free = ctypes.CDLL(None).free

    def call(name: str) -> str:
        text = cxa_demangle(name.encode(errors="replace"), None, None, None)
        if not text:
            return name
        result = ctypes.string_at(text).decode(errors="replace")
        free(ctypes.c_void_p(text))
        return result

    return call
