"""How a process begins, changes its program and ends."""

import errno
from contextlib import suppress
from copy import copy
from os import CLD_EXITED, CLD_KILLED
from resource import RLIMIT_STACK
from signal import SIGCHLD

from tracer.errors import LimitError
from tracer.linux import jobs
from tracer.linux.fs.devices import install_process_files
from tracer.linux.ids import INIT
from tracer.linux.mappings import nearest_stack_size
from tracer.linux.monitor import Program
from tracer.linux.process import Change, Process
from tracer.linux.signals import SA_NOCLDWAIT, SIG_IGN
from tracer.linux.threads import MOST_THREADS, Thread
from tracer.linux.userspace import Unsupported
from tracer.linux.world import Outcome
from tracer.machine.memory import BadAddress

MOST_PROCESSES = 256
MOST_COPIED = 512 << 20
"""The bytes that forks have copied for living processes, past which no more are made."""
PARENT_DEATH_SIGNAL, CHILD_SUBREAPER = 2, 37
"""Keys of `Process.options`."""

_MOST_ZOMBIES = 8192
_MOST_REFUSED_FORKS = 10_000


def fork(parent: Process, shares_memory: bool) -> Process:
    """A child that lacks only its registers and its monitor."""
    _require_room(parent)
    mappings = parent.mappings if shares_memory else parent.mappings.copy()
    parent.futexes.rehome()
    kernel, thread = parent.kernel, parent.scheduler.create(parent.thread.mask)
    thread.attributes = parent.thread.attributes
    thread.signal_stack = parent.thread.signal_stack
    thread.disarms_signal_stack = parent.thread.disarms_signal_stack
    child = Process(kernel, thread, parent.program, parent.monitor, mappings)
    child.parent, child.parent_pid, parent.children[child.pid] = parent, parent.pid, child
    child.group, child.session = parent.group, parent.session
    child.directory, child.umask = kernel.tree.cwd, kernel.tree.umask
    child.descriptors.inherit(parent.descriptors)
    child.signals.actions[:] = parent.signals.actions
    child.limits, child.detour = dict(parent.limits), copy(parent.detour)
    own = PARENT_DEATH_SIGNAL, CHILD_SUBREAPER
    child.options = {key: value for key, value in parent.options.items() if key not in own}
    install_process_files(child)
    return child


def replace_program(process: Process, program: Program) -> None:
    """The part of `execve` that cannot fail any more."""
    kernel, thread, old = process.kernel, process.thread, process.mappings
    _release_threads(process, spared=thread)
    del process.threads[thread.tid], kernel.scheduler.threads[thread.tid]
    thread.tid = process.pid
    process.threads[thread.tid] = kernel.scheduler.threads[thread.tid] = thread
    thread.signal_stack, thread.clear_tid, thread.robust_list = (0, 0), 0, 0
    thread.stack_size, thread.disarms_signal_stack = 0, False
    process.signals.forget_handlers()
    # The timers of setitimer(2) have negative ids, and only they outlast a program.
    process.timers = {key: timer for key, timer in process.timers.items() if key < 0}
    for descriptor in sorted(process.descriptors.close_on_exec):
        process.descriptors.close(descriptor)
    _release_memory(process)
    kernel.monitor = monitor = process.monitor.replaced(program, old.heaps)
    process.program, process.has_executed = program, True
    limit, _ = process.limits.get(RLIMIT_STACK, (kernel.world.stack_size, 0))
    process.adopt(monitor, kernel.new_address_space(monitor, nearest_stack_size(limit)))
    process.load()


def end(process: Process, outcome: Outcome) -> None:
    """Free all that the current process holds, and leave its status for its parent."""
    kernel, parent = process.kernel, process.parent
    _release_threads(process, spared=None)
    _release_memory(process)
    process.descriptors.close_all()
    process.timers.clear()
    process.outcome = outcome
    process.monitor.ended(outcome, process.mappings.heaps)
    groups = {member.group for member in (process, *process.children.values())}
    controlled = [group for group in sorted(groups) if not jobs.is_orphaned(process, group)]
    kernel.zombies[process.pid] = kernel.living.pop(process.pid)
    _give_up_children(process)
    for group in controlled:
        jobs.hang_up_if_orphaned(process, group)
    action = parent.signals.actions[SIGCHLD] if parent else None
    is_unwanted = action and (action.handler == SIG_IGN or action.flags & SA_NOCLDWAIT)
    if not parent or (is_unwanted and process.exit_signal == SIGCHLD):
        reap(process)
    killed = Change(CLD_KILLED, outcome.signal or 0)
    jobs.announce(process, killed if outcome.signal else Change(CLD_EXITED, outcome.status))


def reap(process: Process) -> None:
    del process.kernel.zombies[process.pid]
    process.tree.forget_process(process.pid)
    if process.parent:
        del process.parent.children[process.pid]
    process.discard()


def _require_room(parent: Process) -> None:
    kernel = parent.kernel
    copied = sum(space.memory.copied for space in kernel.address_spaces)
    for is_past, what in (
        (len(kernel.living) >= MOST_PROCESSES, f"over {MOST_PROCESSES} processes at once"),
        (len(kernel.scheduler.threads) >= MOST_THREADS, f"over {MOST_THREADS:,} threads"),
        (len(kernel.zombies) >= _MOST_ZOMBIES, f"over {_MOST_ZOMBIES:,} unawaited children"),
        (copied >= MOST_COPIED, f"over {MOST_COPIED >> 20} MiB of forked memory at once"),
    ):
        if is_past:
            kernel.refused_forks += 1
            if kernel.refused_forks > _MOST_REFUSED_FORKS:
                raise LimitError(
                    f"the program was still forking after {_MOST_REFUSED_FORKS:,} forks had failed",
                    f"tracer does not support {what}.",
                )
            raise Unsupported(what, errno.EAGAIN, call="fork")


def _release_threads(process: Process, spared: Thread | None) -> None:
    """End them, and pass on the locks that other processes may wait for."""
    threads, running = list(process.threads.values()), process.thread
    for thread in threads:
        process.futexes.dequeue(thread)
    for thread in threads:
        if len(process.kernel.living) > 1:
            process.thread = thread
            release_locks(process)
        if thread is not spared:
            del process.threads[thread.tid]
            process.scheduler.remove(thread)
    process.thread = running


def release_locks(process: Process) -> None:
    """Tell whoever waits for the current thread, or for a lock of its, that it is gone."""
    from tracer.linux.syscalls.futex import release_held_locks

    release_held_locks(process)
    if process.mappings.users > 1 or len(process.threads) > 1:
        with suppress(BadAddress):
            process.user.offer(process.thread.clear_tid, "I", 0)
            process.futexes.wake(process.thread.clear_tid, 1)


def _release_memory(process: Process) -> None:
    for notice in (*process.loads.notices(), *process.mappings.release()):
        process.kernel.keep(notice)


def _give_up_children(process: Process) -> None:
    heir = process.parent
    while heir and not heir.options.get(CHILD_SUBREAPER):
        heir = heir.parent
    children, process.children = process.children, {}
    for child in children.values():
        child.parent, child.parent_pid = heir, heir.pid if heir else INIT
        child.exit_signal = SIGCHLD
        if heir:
            heir.children[child.pid] = child
        if child.pid in process.kernel.living:
            if number := child.options.get(PARENT_DEATH_SIGNAL):
                jobs.send(child, process.signal(number))
        elif heir and child.change:
            jobs.announce(child, child.change)
        else:
            reap(child)
