"""Which system calls tracer serves, and how it fails the rest."""

import errno
from collections.abc import Callable, Mapping
from functools import cache
from importlib import import_module

from tracer.linux.userspace import Unsupported

# By the module that has a function of each name.
_SERVED = {
    "streams": """
        read write readv writev pread64 pwrite64 preadv pwritev lseek _llseek close close_range dup
        dup2 dup3 pipe pipe2 eventfd2 fsync fdatasync fadvise64 fadvise64_64 preadv2 pwritev2
        sendfile sendfile64 copy_file_range
    """,
    "paths": """
        openat memfd_create access faccessat faccessat2 readlinkat getcwd chdir fchdir getdents64
        umask
    """,
    "changes": """
        mkdirat unlinkat renameat2 linkat symlinkat mknodat truncate truncate64 ftruncate
        ftruncate64 fallocate utimensat utimensat_time64 fchownat fchmodat2 setxattr lsetxattr
        fsetxattr
    """,
    "short_forms": """
        open creat readlink mkdir rmdir unlink rename renameat link symlink mknod chmod fchmod
        fchmodat chown chown32 lchown lchown32 fchown fchown32
    """,
    "status": """
        stat lstat fstat newfstatat stat64 lstat64 fstat64 fstatat64 statx statfs fstatfs statfs64
        fstatfs64
    """,
    "memory": "brk mmap mmap2 munmap mprotect mremap",
    "paging": "madvise msync mincore mlock mlock2 munlock mlockall munlockall membarrier",
    "signals": """
        rt_sigaction rt_sigprocmask sigprocmask rt_sigpending rt_sigsuspend rt_sigtimedwait
        rt_sigtimedwait_time64 rt_sigqueueinfo rt_tgsigqueueinfo rt_sigreturn sigreturn sigaltstack
        pause kill tkill tgkill
    """,
    "tasks": """
        exit exit_group gettid set_tid_address set_robust_list arch_prctl
        set_thread_area prctl sched_yield get_robust_list
    """,
    "processes": "fork vfork clone clone3 wait4 waitpid waitid",
    "programs": "execve execveat",
    "groups": "getpgid getpgrp getsid setpgid setsid",
    "sockets": """
        socket socketpair bind listen connect accept accept4 shutdown getsockname getpeername
        setsockopt getsockopt
    """,
    "messages": "sendto sendmsg recvfrom recvmsg",
    "segments": "shmget shmat shmdt shmctl",
    "multiplexed": "socketcall ipc",
    "futex": "futex futex_time64",
    "time": """
        time gettimeofday clock_gettime clock_gettime64 clock_getres clock_getres_time64 nanosleep
        clock_nanosleep clock_nanosleep_time64 times getrusage alarm setitimer getitimer
        timer_create timer_delete timer_settime timer_settime64 timer_gettime timer_gettime64
        timer_getoverrun
    """,
    "polling": "poll ppoll ppoll_time64 select _newselect pselect6 pselect6_time64",
    "system": """
        getpid getppid getuid geteuid getgid getegid getuid32 geteuid32
        getgid32 getegid32 getresuid getresgid getresuid32 getresgid32 getgroups getgroups32 uname
        sysinfo getrandom getrlimit ugetrlimit setrlimit prlimit64 sync personality
        syncfs setuid setgid setreuid setregid setresuid setresgid setuid32 setgid32 setreuid32
        setregid32 setresuid32 setresgid32
    """,
    "epoll": "epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait",
    "control": "fcntl fcntl64 ioctl",
    "locks": "flock",
    "scheduling": """
        sched_getaffinity sched_setaffinity sched_getscheduler sched_getparam sched_get_priority_max
        sched_get_priority_min getpriority getcpu sched_setscheduler sched_setparam
        sched_rr_get_interval sched_rr_get_interval_time64 setpriority nice
    """,
}

# The answers of Linux itself on a file system without extended attributes. The C library tries
# `rseq` at each start, and does without it.
_FAILING = {
    **dict.fromkeys(("getxattr", "lgetxattr", "fgetxattr"), errno.EOPNOTSUPP),
    **dict.fromkeys(("listxattr", "llistxattr", "flistxattr"), errno.EOPNOTSUPP),
    "rseq": errno.ENOSYS,
}

WORD_FREE = frozenset({"exit", "exit_group", "read", "write", "open", "close", "getpid"})
"""The i386 calls that a 64-bit program may make too: they pass no structure."""


@cache
def served() -> dict[str, str]:
    """The module of each call."""
    return {name: module for module, names in _SERVED.items() for name in names.split()}


def function(name: str, replaced: Mapping[str, str]) -> Callable[..., int] | None:
    """What serves a call. `replaced` is a kernel's `calls`."""
    if name not in served():
        return None
    module = import_module(replaced.get(name, f"tracer.linux.syscalls.{served()[name]}"))
    found: Callable[..., int] = getattr(module, name)
    return found


def fail(name: str) -> int:
    """The result of a call that is not served."""
    if name in _FAILING:
        return -_FAILING[name]
    raise Unsupported("it", errno.ENOSYS)
