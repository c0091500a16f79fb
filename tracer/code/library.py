"""The prototypes of library functions, which carry no debug information of their own.

The caller's may declare them, but not those that gcc treats as built in.
"""

import re

from tracer.arch import Arch
from tracer.binary.dwarf.types import VOID, Type
from tracer.binary.names import added_arguments, plain_name
from tracer.code.instructions import Instructions
from tracer.targets.conventions import DOUBLE, Argument, Prototype

# The result, then the parameters: v void, i int, u unsigned, l long, z size_t, q long long,
# Q its unsigned, d double, D long double, p pointer, s string, f printf's format, g scanf's.
_PROTOTYPES = {
    "if": "printf",
    "ipf": "fprintf sprintf",
    "ipzf": "snprintf",
    "iif": "dprintf",
    "ig": "scanf",
    "isg": "sscanf",
    "ipg": "fscanf",
    "is": "puts atoi",
    "isp": "fputs",
    "iip": "fputc putc",
    "ppip": "fgets",
    "zpzzp": "fread fwrite",
    "pss": "fopen strstr",
    "ip": "fgetc getc fclose fflush setjmp pthread_mutex_lock pthread_mutex_unlock",
    "vpi": "longjmp _longjmp siglongjmp",
    "zs": "strlen",
    "ps": "strdup getenv",
    "iss": "strcmp",
    "issz": "strncmp",
    "pps": "strcpy strcat",
    "ppsz": "strncpy strncat",
    "psi": "strchr strrchr",
    "pppz": "memcpy memmove",
    "ppiz": "memset",
    "ippz": "memcmp",
    "pz": "malloc",
    "pzz": "calloc",
    "ppz": "realloc",
    "vp": "free",
    "vpzzp": "qsort",
    "lipz": "read write",
    "lspi": "strtol",
    "ii": "putchar toupper tolower abs close raise",
    "i": "getchar rand getpid",
    "vu": "srand",
    "uu": "sleep alarm",
    "vi": "exit _exit",
    "v": "abort __stack_chk_fail __stack_chk_fail_local",
    "vssus": "__assert_fail",
    "pip": "signal",
    "ipppp": "pthread_create",
    "ipp": "pthread_join",
    "dd": "sqrt sin cos tan exp log fabs floor ceil",
    "ddd": "pow atan2 fmod",
}
_CODES = {name: codes for codes, names in _PROTOTYPES.items() for name in names.split()}

_CONVERSION = re.compile(rb"%([^a-zA-Z%\[]*)(hh?|ll?|[Lqjzt]?)(\[\^?\]?[^\]]*\]|[a-zA-Z%])")
_WIDE = {b"l": "l", b"z": "l", b"t": "l", b"ll": "q", b"q": "q", b"j": "q", b"L": "q"}


def library_prototype(
    code: Instructions, symbol: str, site: int, format: bytes
) -> Prototype | None:
    """`format` adds the arguments that it asks for, to those of `printf` or `scanf`."""
    name = plain_name(symbol)
    if name not in _CODES:
        info = code.debug_info()
        declared = info.declaration(symbol, site - code.bias) if info else None
        if declared is None:
            return None
        parameters = tuple(Argument("", type) for type in declared.parameters)
        return Prototype(declared.inner, parameters, declared.variadic)
    codes = _CODES[name]
    codes += _converted(format, scans=codes[-1] == "g")
    returns, *types = (_type(code.arch, letter) for letter in codes)
    arguments = [Argument("", type) for type in types]
    for position, role in added_arguments(symbol).items():
        added = Argument(role, _type(code.arch, "l" if role == "room" else "i"))
        arguments.insert(position % (len(arguments) + 1), added)
    return Prototype(returns, tuple(arguments), takes_format(name))


def takes_format(name: str) -> bool:
    """Whether its last named argument describes the others."""
    return _CODES.get(name, "").endswith(("f", "g"))


def _converted(format: bytes, scans: bool) -> str:
    codes = ""
    for flags, length, letter in _CONVERSION.findall(format):
        if b"$" in flags:
            return ""
        if scans:
            codes += "p" * (letter != b"%" and b"*" not in flags)
        elif letter not in b"%m":
            codes += "i" * flags.count(b"*") + _printed(length, letter)
    return codes


def _printed(length: bytes, letter: bytes) -> str:
    if letter in b"aAeEfFgG":
        return "D" if length == b"L" else "d"
    if letter in b"di":
        return _WIDE.get(length, "i")
    if letter in b"ouxXb":
        return {"l": "z", "q": "Q"}.get(_WIDE.get(length, ""), "u")
    return {b"c": "i", b"s": "s"}.get(length + letter, "p")


def _type(arch: Arch, code: str) -> Type:
    word = arch.word
    if code in "sfg":
        return Type("pointer", "*", word, Type("base", "char", 1, None, "signed", character=True))
    if code in "ilq":
        return Type("base", "int", {"l": word, "q": 8}.get(code, 4), encoding="signed")
    if code in "uzQ":
        return Type("base", "unsigned", {"z": word, "Q": 8}.get(code, 4), encoding="unsigned")
    extended = Type("base", "long double", 8 + word, encoding="float")
    return {"v": VOID, "d": DOUBLE, "D": extended}.get(code) or Type("pointer", "*", word, VOID)
