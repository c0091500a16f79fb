"""Every system call that tracer knows, with its i386 and x86-64 numbers."""

import errno
from typing import TYPE_CHECKING

from tracer.arch import I386, Arch
from tracer.notices import Topic

if TYPE_CHECKING:
    from tracer.linux.process import Process

_Numbers = dict[str, tuple[int | None, int | None]]

# By the module that has a function of each name.
SERVED: dict[str, _Numbers] = {
    "streams": {
        "read": (3, 0),
        "write": (4, 1),
        "readv": (145, 19),
        "writev": (146, 20),
        "pread64": (180, 17),
        "pwrite64": (181, 18),
        "preadv": (333, 295),
        "pwritev": (334, 296),
        "lseek": (19, 8),
        "_llseek": (140, None),
        "close": (6, 3),
        "close_range": (436, 436),
        "dup": (41, 32),
        "dup2": (63, 33),
        "dup3": (330, 292),
        "fcntl": (55, 72),
        "fcntl64": (221, None),
        "ioctl": (54, 16),
        "pipe": (42, 22),
        "pipe2": (331, 293),
        "eventfd2": (328, 290),
        "fsync": (118, 74),
        "fdatasync": (148, 75),
        "flock": (143, 73),
        "fadvise64": (250, 221),
        "fadvise64_64": (272, None),
    },
    "paths": {
        "open": (5, 2),
        "openat": (295, 257),
        "creat": (8, 85),
        "memfd_create": (356, 319),
        "access": (33, 21),
        "faccessat": (307, 269),
        "faccessat2": (439, 439),
        "readlink": (85, 89),
        "readlinkat": (305, 267),
        "getcwd": (183, 79),
        "chdir": (12, 80),
        "fchdir": (133, 81),
        "getdents64": (220, 217),
        "umask": (60, 95),
    },
    "changes": {
        "mkdir": (39, 83),
        "mkdirat": (296, 258),
        "rmdir": (40, 84),
        "unlink": (10, 87),
        "unlinkat": (301, 263),
        "rename": (38, 82),
        "renameat": (302, 264),
        "renameat2": (353, 316),
        "link": (9, 86),
        "linkat": (303, 265),
        "symlink": (83, 88),
        "symlinkat": (304, 266),
        "mknod": (14, 133),
        "mknodat": (297, 259),
        "truncate": (92, 76),
        "truncate64": (193, None),
        "ftruncate": (93, 77),
        "ftruncate64": (194, None),
        "fallocate": (324, 285),
        "chmod": (15, 90),
        "fchmod": (94, 91),
        "fchmodat": (306, 268),
        "utimensat": (320, 280),
        "utimensat_time64": (412, None),
        "chown": (182, 92),
        "chown32": (212, None),
        "lchown": (16, 94),
        "lchown32": (198, None),
        "fchown": (95, 93),
        "fchown32": (207, None),
        "fchownat": (298, 260),
    },
    "status": {
        "stat": (None, 4),
        "lstat": (None, 6),
        "fstat": (None, 5),
        "newfstatat": (None, 262),
        "stat64": (195, None),
        "lstat64": (196, None),
        "fstat64": (197, None),
        "fstatat64": (300, None),
        "statx": (383, 332),
        "statfs": (99, 137),
        "fstatfs": (100, 138),
        "statfs64": (268, None),
        "fstatfs64": (269, None),
    },
    "memory": {
        "brk": (45, 12),
        "mmap": (None, 9),
        "mmap2": (192, None),
        "munmap": (91, 11),
        "mprotect": (125, 10),
        "mremap": (163, 25),
        "madvise": (219, 28),
        "msync": (144, 26),
        "mlock": (150, 149),
        "munlock": (151, 150),
        "mlockall": (152, 151),
        "munlockall": (153, 152),
    },
    "signals": {
        "rt_sigaction": (174, 13),
        "rt_sigprocmask": (175, 14),
        "sigprocmask": (126, None),
        "rt_sigpending": (176, 127),
        "rt_sigsuspend": (179, 130),
        "rt_sigtimedwait": (177, 128),
        "rt_sigtimedwait_time64": (421, None),
        "rt_sigqueueinfo": (178, 129),
        "rt_tgsigqueueinfo": (335, 297),
        "rt_sigreturn": (173, 15),
        "sigreturn": (119, None),
        "sigaltstack": (186, 131),
        "pause": (29, 34),
        "kill": (37, 62),
        "tkill": (238, 200),
        "tgkill": (270, 234),
    },
    "tasks": {
        "exit": (1, 60),
        "exit_group": (252, 231),
        "clone": (120, 56),
        "clone3": (435, 435),
        "gettid": (224, 186),
        "set_tid_address": (258, 218),
        "set_robust_list": (311, 273),
        "arch_prctl": (384, 158),
        "set_thread_area": (243, 205),
        "prctl": (172, 157),
        "sched_yield": (158, 24),
    },
    "futex": {
        "futex": (240, 202),
        "futex_time64": (422, None),
    },
    "time": {
        "time": (13, 201),
        "gettimeofday": (78, 96),
        "clock_gettime": (265, 228),
        "clock_gettime64": (403, None),
        "clock_getres": (266, 229),
        "clock_getres_time64": (406, None),
        "nanosleep": (162, 35),
        "clock_nanosleep": (267, 230),
        "clock_nanosleep_time64": (407, None),
        "times": (43, 100),
        "getrusage": (77, 98),
        "alarm": (27, 37),
        "setitimer": (104, 38),
        "getitimer": (105, 36),
        "timer_create": (259, 222),
        "timer_delete": (263, 226),
        "timer_settime": (260, 223),
        "timer_settime64": (409, None),
        "timer_gettime": (261, 224),
        "timer_gettime64": (408, None),
        "timer_getoverrun": (262, 225),
    },
    "polling": {
        "poll": (168, 7),
        "ppoll": (309, 271),
        "ppoll_time64": (414, None),
        "select": (None, 23),
        "_newselect": (142, None),
        "pselect6": (308, 270),
        "pselect6_time64": (413, None),
    },
    "system": {
        "getpid": (20, 39),
        "getppid": (64, 110),
        "getpgrp": (65, 111),
        "getpgid": (132, 121),
        "getsid": (147, 124),
        "getuid": (24, 102),
        "geteuid": (49, 107),
        "getgid": (47, 104),
        "getegid": (50, 108),
        "getuid32": (199, None),
        "geteuid32": (201, None),
        "getgid32": (200, None),
        "getegid32": (202, None),
        "getresuid": (165, 118),
        "getresgid": (171, 120),
        "getresuid32": (209, None),
        "getresgid32": (211, None),
        "getgroups": (80, 115),
        "getgroups32": (205, None),
        "uname": (122, 63),
        "sysinfo": (116, 99),
        "getrandom": (355, 318),
        "getrlimit": (None, 97),
        "ugetrlimit": (191, None),
        "setrlimit": (75, 160),
        "prlimit64": (340, 302),
        "sched_getaffinity": (242, 204),
        "sched_setaffinity": (241, 203),
        "sched_getscheduler": (157, 145),
        "sched_getparam": (155, 143),
        "sched_get_priority_max": (159, 146),
        "sched_get_priority_min": (160, 147),
        "getpriority": (96, 140),
        "getcpu": (318, 309),
        "sync": (36, 162),
    },
}

_NO_PROCESS = "tracer runs one process"
_NO_NETWORK = "the guest has no network"
# By errno, and the reason that the user is told. Without one, programs expect the failure.
_REFUSED: dict[tuple[int, str], _Numbers] = {
    (errno.ENOSYS, _NO_PROCESS): {
        "fork": (2, 57),
        "vfork": (190, 58),
    },
    (errno.EACCES, _NO_PROCESS): {
        "execve": (11, 59),
        "execveat": (358, 322),
    },
    (errno.EAFNOSUPPORT, _NO_NETWORK): {
        "socket": (359, 41),
        "socketpair": (360, 53),
        "socketcall": (102, None),
    },
    (errno.ECHILD, ""): {
        "wait4": (114, 61),
        "waitid": (284, 247),
        "waitpid": (7, None),
    },
    (errno.ENOTSOCK, ""): {
        "getsockname": (367, 51),
        "getpeername": (368, 52),
        "getsockopt": (365, 55),
    },
    (errno.EOPNOTSUPP, ""): {
        "getxattr": (229, 191),
        "lgetxattr": (230, 192),
        "fgetxattr": (231, 193),
        "listxattr": (232, 194),
        "llistxattr": (233, 195),
        "flistxattr": (234, 196),
        "fsetxattr": (228, 190),
    },
    (errno.ENOSYS, ""): {
        "rseq": (386, 334),
        "copy_file_range": (377, 326),
        "membarrier": (375, 324),
    },
}

WORD_FREE = frozenset({"exit", "exit_group", "read", "write", "open", "close", "getpid"})
"""The i386 calls that a 64-bit program may make too: they pass no structure."""


def look_up(arch: Arch, number: int) -> tuple[str | None, str]:
    """The module that serves a call, if any, and the call's name."""
    column = 0 if arch is I386 else 1
    for module, calls in (*SERVED.items(), *((None, calls) for calls in _REFUSED.values())):
        for name, numbers in calls.items():
            if numbers[column] == number:
                return module, name
    return None, str(number)


def refuse(process: "Process", name: str) -> int:
    """Fail a call that is not served, and tell the user once."""
    known = (refusal for refusal, calls in _REFUSED.items() if name in calls)
    error, reason = next(known, (errno.ENOSYS, "tracer does not serve it"))
    if reason:
        cause = f"system call {name} failed with {errno.errorcode[error]}: {reason}"
        process.note(Topic.SYSTEM_CALL, name, cause)
    return -error
