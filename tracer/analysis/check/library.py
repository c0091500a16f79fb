"""What C library functions do with their arguments, as a letter for each.

w  writes a run of bytes there     c  copies a length's worth from there
t  writes a string there           r  reads a length's worth, padding and all
a  appends to the string there     u  reads a length's worth, and uses it
p  accesses it somehow             s  reads a string
n  a length, or a factor of it     b  reads a string, but no more than a length
h  hands it to a new thread        f  reads a format, which describes the arguments after it
j  saves its caller there          l  jumps to what is saved there
?  unknown                         -  nothing that concerns a stack
"""

import re

from tracer.binary.names import added_arguments, plain_name

_FUNCTIONS = {
    "wcn": "memcpy memmove mempcpy",
    "rwn": "bcopy",
    "w": "memset bzero explicit_bzero fread fread_unlocked getcwd gethostname getrandom getentropy "
    "pipe pipe2 wmemset wmemcpy wmemmove wcscpy wcscat wcsncpy wcsncat fgetws swprintf mbstowcs "
    "wcstombs wcpcpy wcpncpy wcrtomb wctomb wmempcpy fgetws_unlocked vswprintf mbsrtowcs "
    "mbsnrtowcs wcsrtombs wcsnrtombs getdomainname getlogin_r getwd poll ppoll",
    "-w": "read pread pread64 recv recvfrom getgroups confstr ptsname_r ttyname_r",
    "-sw": "readlinkat",
    "sw": "readlink realpath stat lstat",
    "ts": "strcpy stpcpy",
    "wbn": "strncpy stpncpy",
    "as": "strcat strlcat",
    "abn": "strncat",
    "t": "gets fgets fgets_unlocked strlcpy strftime vsprintf vsnprintf",
    "tf": "sprintf",
    "t-f": "snprintf",
    "f": "printf scanf warn warnx",
    "-f": "fprintf dprintf fscanf asprintf syslog err errx",
    "sf": "sscanf",
    "s": "strlen puts fputs fputs_unlocked perror strdup strrchr getenv open open64 access unlink "
    "remove chdir mkdir system vprintf",
    "ss": "strcmp strcasecmp strcoll fopen fopen64 rename",
    # These may stop early, so only their first byte is sure to be read.
    "b": "strchr strchrnul atoi atol atoll atof strtol strtoll strtoul strtoull strtod strtof",
    "bs": "strstr strspn strcspn strpbrk strtok strtok_r",
    "bn": "strnlen strndup",
    "rrn": "memcmp bcmp",
    "unn": "fwrite fwrite_unlocked",
    "-un": "write pwrite send",
    "rnn": "qsort",
    "pp": "strncmp strncasecmp",
    "p": "memchr memrchr time localtime gmtime "
    "mktime setcontext pthread_mutex_lock pthread_mutex_unlock sem_wait sem_post wcslen",
    "j": "setjmp sigsetjmp",
    "l": "longjmp siglongjmp",
    "p--h": "pthread_create",
    "p-h": "thrd_create",
}
_MODES = {name: modes for modes, names in _FUNCTIONS.items() for name in names.split()}
_DECORATION = re.compile(r"^_*(?:IO_|libc_|GI_|new_)*|_(?:s+e\d|ia32|erms).*|@.*")
_CONVERSION = re.compile(
    rb"%(?P<flags>[-+ #0']*)(?P<width>\d+\$?|\*)?(?P<precision>\.(?:\d*|\*)\*?)?"
    rb"(?P<length>m?(?:hh|ll|[hlLqjzt])?)(?P<letter>\[\^?.[^\]]*\]|.)",
    re.DOTALL,
)
_VECTOR_ARGUMENTS = 8


def is_known(symbol: str) -> bool:
    return _listed_name(symbol) in _MODES


def argument_modes(symbol: str, format: bytes, word: int) -> str:
    """A letter for each word of integer arguments. `format` is empty if it is unknown."""
    name = _listed_name(symbol)
    if name not in _MODES:
        return "??????" if word == 8 else "???"
    read = _scanned if "scanf" in name else _printed
    modes = _MODES[name]
    for position in added_arguments(symbol):
        if 0 <= position < len(modes):
            modes = f"{modes[:position]}-{modes[position:]}"
    for conversion in _CONVERSION.finditer(format):
        more = None if b"$" in conversion[0] else read(conversion, word)
        if more is None or modes.count("x") > _VECTOR_ARGUMENTS:
            break
        modes += more
    return modes.replace("x", "")


def _listed_name(symbol: str) -> str:
    """Where a library keeps all its symbols, the one that runs may be `__strcpy_sse2`."""
    return _DECORATION.sub("", plain_name(symbol))


def _scanned(conversion: re.Match[bytes], _: int) -> str:
    letter = conversion["letter"][:1]
    if letter == b"%" or conversion["width"] == b"*":
        return ""
    return "t" if letter in b"s[" and not conversion["length"] else "p"


def _printed(conversion: re.Match[bytes], word: int) -> str | None:
    """`x` is an argument in a vector register. None means that the rest cannot be placed."""
    letter, length = conversion["letter"], conversion["length"]
    stars = "-" * conversion[0].count(b"*")
    if letter == b"%":
        return ""
    if letter in b"aAeEfFgG":
        if word == 4:
            return stars + "-" * (3 if length == b"L" else 2)
        return None if length == b"L" else stars + "x"
    if letter == b"s":
        return stars + ("p" if conversion["precision"] or length else "s")
    if letter not in b"diouxXcpn" or length.startswith(b"m"):
        return None
    wide = word == 4 and length in (b"ll", b"q", b"j", b"L")
    return stars + ("p" if letter == b"n" else "--" if wide else "-")
