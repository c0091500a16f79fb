"""Calls about the ids of processes, their groups and their sessions."""

import errno

from tracer.linux import jobs
from tracer.linux.ids import INIT
from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import Int, process_of, require


def getpgid(process: Process, pid: Int) -> int:
    return pid if pid in (INIT, process.ids.parent) else process_of(process, pid).group


def getpgrp(process: Process) -> int:
    return process.group


def getsid(process: Process, pid: Int) -> int:
    return pid if pid in (INIT, process.ids.parent) else process_of(process, pid).session


def setpgid(process: Process, pid: Int, group: Int) -> int:
    require(group >= 0)
    require(pid in (0, process.pid, *process.children), errno.ESRCH)
    target = process.children.get(pid, process)
    require(target.session == process.session, errno.EPERM)
    require(target is process or not target.has_executed, errno.EACCES)
    require(target.session != target.pid, errno.EPERM)
    group = group or target.pid
    sessions = [member.session for member in jobs.members(process, group)]
    sessions += [process.ids.session] * (group == process.ids.parent)
    require(group == target.pid or process.session in sessions, errno.EPERM)
    target.group = group
    return 0


def setsid(process: Process) -> int:
    require(not jobs.members(process, process.pid), errno.EPERM)
    process.group = process.session = process.pid
    return process.pid
