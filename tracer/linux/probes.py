"""Tells what the C library looks for by itself, and does without, from what the program asks."""

import re
from collections.abc import Sequence

_OPTIONAL = (
    *("/sys/", "/proc/sys/", "/proc/stat", "/proc/filesystems", "/proc/mounts", "/etc/localtime"),
    *("/etc/ld.so.", "/etc/nsswitch.conf", "/etc/selinux/"),
)
_SERVICE = re.compile(
    r"_*((get|set)(pw|gr|sp|sg|host|net|proto|serv|rpc|alias)(nam|uid|gid|ent|by[a-z]+2?)"
    r"|getaddrinfo|getnameinfo|getlogin|getgrouplist|initgroups|cuserid|openlog|v?syslog)"
    r"(_r|_chk)?"
)
_FILE_CALL = re.compile(
    r"_*(_IO_)?((f|fre)?open(at|dir)?|[lf]?x?stat(at|x)?|f?access(at)?|readlink|scandir|syscall)"
    r"(64)?(_2|_time64|_internal)?|std::basic_(i?fstream|filebuf).*"
)


def asks_a_service(calls: Sequence[str]) -> bool:
    """Whether one of these library functions tries the name services, or the system's log."""
    return any(map(_SERVICE.fullmatch, calls))


def is_optional(path: str, calls: Sequence[str]) -> bool:
    """Whether a library wants a setting of the host's. `calls` ends with the one that began it."""
    return path.startswith(_OPTIONAL) and bool(calls) and not _FILE_CALL.fullmatch(calls[-1])
