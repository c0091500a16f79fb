"""Turns symbol names into the names that the programmer wrote."""

import ctypes
import re
from collections.abc import Callable
from functools import cache

_CLONE = re.compile(r"(\.(isra|constprop|part|cold|lto_priv|localalias|llvm|\d+))+$")
_CXX_CLONE = re.compile(r" \[clone [^]]*\]")
_CXX_TAGS = re.compile(r"\(anonymous namespace\)::|\[abi:\w+\]")
_CXX_TOKEN = re.compile(r"\boperator(?:\(\)|<=>|<<?=?|>>?=?|->\*?)|\w+|.")
_TIME64 = (
    r"adjtime|clock_\w+|cnd_timedwait|ctime|difftime|futime\w+|get(?:itimer|rusage|sockopt|timeofday)"
    r"|gmtime|localtime|lutimes|mktime|(?:msg|sem|shm)ctl|mtx_timedlock|nanosleep|ppoll|p?select"
    r"|pthread_\w+|(?:recv|send)m?msg|sem_\w+|semtimedop|set(?:itimer|sockopt|timeofday)"
    r"|sched_rr_get_interval|sigtimedwait|thrd_sleep|time\w*|utime\w*"
)
# What the C library's headers call in place of a function. The groups spell the function.
_SUBSTITUTES = re.compile(
    r"__(?:isoc\d\d|xpg|sysv|posix(?=_getopt))_(\w+)"
    r"|__(?!fdelt)([a-z]\w+)_chk|__((?:mq_)?open(?:at)?(?:64)?)_2"
    r"|_(setjmp)|__(sigsetjmp|getdelim)|_IO_(getc|putc)|__([fl]?)x((?:stat|mknod)(?:at)?(?:64)?)"
    rf"|__(\w+?)(?:64)?_time64|__({_TIME64})64(_r)?"
)
# Where the `__*_chk` form of a function takes its extra arguments, if not just a size at the end.
_FORTIFIED: dict[str, dict[int, str]] = {
    "v?w?printf": {0: "flag"},
    "v?(fw?|d|as)printf|obstack_v?printf|v?syslog": {1: "flag"},
    "v?sprintf": {1: "flag", 2: "room"},
    "v?s[nw]printf": {2: "flag", 3: "room"},
    "fgetw?s(_unlocked)?|fread(_unlocked)?": {1: "room"},
    "recv(from)?": {3: "room"},
    "longjmp": {},
}


def plain_name(symbol: str) -> str:
    """The library function that a source names where its code calls `symbol`.

    `__isoc99_scanf` gives `scanf`, and `__memcpy_chk` gives `memcpy`.
    """
    match = _SUBSTITUTES.fullmatch(symbol)
    return "".join(match.groups("")) if match else symbol


def added_arguments(symbol: str) -> dict[int, str]:
    """The arguments that `symbol` takes besides those of its plain name, by their positions.

    The position -1 is the last. `room` is the size of the destination, as far as gcc knew it.
    """
    name = plain_name(symbol)
    if name != symbol and symbol.endswith("_chk"):
        listed = (added for names, added in _FORTIFIED.items() if re.fullmatch(names, name))
        return next(listed, {-1: "room"})
    return {0: "version"} if re.match("__[fl]?x(stat|mknod)", symbol) else {}


def origin(name: str) -> str:
    """The function that gcc cloned or split to make `name`: `f.isra.0` gives `f`."""
    return _CLONE.sub("", name) or name


@cache
def spellings(name: str) -> tuple[str, ...]:
    """What people call a function, from its whole name to its shortest.

    A clone goes by its origin too. C++ may leave out the result, the parameters, unnamed
    namespaces and template arguments: `int (anonymous namespace)::f<int>(int)` is `f<int>` and `f`.
    """
    if "(" not in name:
        return name, origin(name)
    whole = _CXX_CLONE.sub("", name)
    return name, whole, *_without_signature(_CXX_TAGS.sub("", whole))


@cache
def is_standard_template(name: str) -> bool:
    """Whether a function is the C++ library's, though its headers put it in the user's file."""
    is_placement = name.startswith("operator ") and name.endswith(", void*)")
    return is_placement or spellings(name)[-1].startswith(("std::", "__gnu_cxx::"))


def _without_signature(name: str) -> tuple[str, str]:
    """A C++ name with its template arguments, and without."""
    parts: list[str] = []
    brackets: list[str] = []
    for token in _CXX_TOKEN.findall(name):
        if brackets:
            parts[-1] += token
        else:
            parts.append(token)
        # Within parentheses, `<` and `>` may be comparisons.
        if token in "({" or (token == "<" and "(" not in brackets):
            brackets.append(token)
        elif brackets and brackets[-1] + token in ("()", "{}", "<>"):
            brackets.pop()
    lists = [number for number, part in enumerate(parts) if part.startswith("(")]
    for part in (parts[number] for number in lists):
        # A template that returns a pointer to a function or an array: `int (*f<int>(int))(char)`.
        if re.match(r"\([*&]+[^()]+\(", part):
            return _without_signature(part[1:-1].lstrip("*&"))
    parts = parts[: lists[-1]] if lists else parts
    # Only a template's name has its result, before the last space.
    if parts and parts[-1].startswith("<"):
        spaces = [n for n, part in enumerate(parts[:-2]) if part == " "]
        operator = next((n for n, p in enumerate(parts) if p.startswith("operator")), len(parts))
        parts = parts[max((n + 1 for n in spaces if n < operator), default=0) :]
    return "".join(parts), "".join(part for part in parts if not part.startswith("<")).strip()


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
