"""What keeps a search for residue from being complete, as notices for its verdict."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tracer.analysis.residue.remains import Remains
from tracer.analysis.residue.watch import Call, Watch
from tracer.analysis.verdict import Verdict
from tracer.code.inlining import matches
from tracer.notices import Notice, Topic
from tracer.text import counted
from tracer.trace.trace import Trace

_SHORTEST_TEXT = 4


def gaps_in(trace: Trace, watch: Watch, remains: Sequence[Remains], topic: Topic) -> list[Notice]:
    """`topic` is for those that leave a pass unearned."""
    after = watch.after
    notices = [Notice(topic, after, *gap) for gap in _refusals(trace, watch, remains)]
    return notices + [Notice(Topic.REMARK, after, cause) for cause in _remarks(watch, remains)]


def without_secrets(run: Verdict, calls: Sequence[Call]) -> Verdict:
    """A program may print its secret, use it as a file's name, or crash at it as an address."""
    texts = {call.secret.partition(b"\0")[0].decode(errors="surrogateescape") for call in calls}

    def cleaned(words: str) -> str:
        for text in texts:
            words = words.replace(text, "…") if len(text) >= _SHORTEST_TEXT else words
        return re.sub(r"\b0x[0-9a-f]+", "0x…", words)

    notices = (Notice(n.kind, *map(cleaned, (n.subject, n.cause, n.fix))) for n in run.notices)
    return replace(run, notices=tuple(notices), stderr=(), stdout=())


def _refusals(trace: Trace, watch: Watch, remains: Sequence[Remains]) -> Iterator[tuple[str, str]]:
    after, calls = watch.after, watch.calls
    if hosts := sorted(set(_inlined_into(trace, after))):
        yield (
            f"{after} ran inlined in {', '.join(hosts[:3])}, where it has no frame to look under",
            "give --after the function that holds it, or mark it `noinline`",
        )
    elif not calls and watch.without_secret:
        yield f"{watch.secret.name} was null or empty in every call of {after}", ""
    elif not calls:
        yield f"no function {after} was called", "`tracer usage --all` lists those that were"
    if unfinished := sum(not call.end for call in calls):
        yield f"{counted(unfinished, 'call')} of {after} never returned", ""
    instead = "give --after the function that runs there"
    if any(call.spawns for call in calls):
        yield f"{after} starts a thread or a process, whose stack is not searched", instead
    if any(each.path.leaves_its_stack for each in remains):
        yield (
            f"{after} goes on on a coroutine's or a signal's stack, which is not searched",
            instead,
        )


def _remarks(watch: Watch, remains: Sequence[Remains]) -> Iterator[str]:
    name = watch.secret.name
    if watch.calls and watch.without_secret:
        yield f"{name} was null or empty in {counted(watch.without_secret, 'other call')}"
    if any(each.path.has_company for each in remains):
        yield f"other threads ran during {watch.after}, and only its caller's stack is searched"


def _inlined_into(trace: Trace, after: str) -> Iterator[str]:
    """The functions that ran an inlined copy, other than the watched ones themselves."""
    for program in trace.processes.programs:
        for module in program.modules:
            info = program.debug_info(module)
            for _, ranges, _ in (
                info.inlined_code(lambda name: matches(name, [after])) if info else ()
            ):
                for start, end in ranges:
                    host = program.function_at(start + module.bias)
                    has_run = program.catalog.has_run(start + module.bias, end + module.bias)
                    if has_run and host and not matches(host.name, [after]):
                        yield host.name
