"""From a target to a trace: builds what needs building, records it, or opens what is stored."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from signal import SIGTERM
from typing import TYPE_CHECKING, NamedTuple

from tracer.binary.debugfiles import with_debug_files
from tracer.binary.elf import Image, load_image
from tracer.binary.libraries import plan_search
from tracer.binary.usercode import UserRules
from tracer.build.flags import is_built_from, is_link_input, is_source
from tracer.errors import LimitError, UsageError
from tracer.file_kinds import TRACE
from tracer.files import Output
from tracer.host import Host, Input, Reader
from tracer.interruption import Interrupted
from tracer.linux import scripts
from tracer.linux.entry.call import Entry
from tracer.linux.surroundings import Surroundings
from tracer.linux.world import Console, World
from tracer.notices import Notice
from tracer.record.events import Batch, Detail, Sink
from tracer.record.executions import Execution, deaths_in
from tracer.record.recording import Catalog, Module, Recording
from tracer.record.run import UNKEPT_MAX_STEPS, Settings
from tracer.record.session import Job, record
from tracer.trace import files
from tracer.trace.metadata import Header
from tracer.trace.processes import AnyFold, Processes
from tracer.trace.program import Program
from tracer.trace.storing import format_of, storing
from tracer.trace.trace import Trace

if TYPE_CHECKING:
    from tracer.build.compile import Built, Partial

DEFAULT_MAX_SIZE = 8 << 30

StepsTest = Callable[[Image], bool]
Repeat = Callable[[Settings, Callable[[Processes], object]], Trace]
"""Records a target. The function is given the run's processes before the first one starts."""


@dataclass(frozen=True)
class Request:
    """Sources, an ELF file or a stored trace, and how to build and run it."""

    targets: tuple[Path, ...]
    flags: tuple[str, ...] = ()
    compiler: str = "gcc"
    world: World = field(default_factory=World)
    settings: Settings = field(default_factory=Settings)
    max_size: int = DEFAULT_MAX_SIZE
    """The run ends once its trace takes this many bytes."""
    finds_sources: bool = True
    """Whether to look for an ELF file's sources, which takes a tenth of a small run."""
    outputs: tuple[Output, ...] = ()
    """What will be written from the run. They are checked before it starts."""
    other_inputs: tuple[Path, ...] = ()
    """Files that the command reads besides those that the request names."""
    gains_by_steps: StepsTest | None = None
    """Says of the built program whether to record every step, whatever the settings ask for."""
    runs: bool = True
    """If not, `fold_or_read` reads even a target that could run."""

    @property
    def rules(self) -> UserRules:
        return UserRules(self.settings.user, self.settings.not_user)

    @property
    def inputs(self) -> tuple[Path, ...]:
        """Each word that may name a file, such as the last of `-Wl,-T,link.ld`, and the targets."""
        words = (*self.flags, *self.world.arguments)
        parts = (part for word in words for part in (word, word[2:], *re.split("[@,=]", word)))
        return (*self.targets, *self.other_inputs, *map(Path, parts))

    @property
    def is_stored(self) -> bool:
        return len(self.targets) == 1 and files.is_trace(self.targets[0])

    def writing(self, *outputs: Output) -> "Request":
        """The request with more outputs, which are refused now if they can be."""
        for output in outputs:
            output.check(self.inputs)
        return replace(self, outputs=self.outputs + outputs)

    def with_detail(self, detail: Detail, gains_by_steps: StepsTest | None = None) -> "Request":
        settings = replace(self.settings, detail=detail)
        return replace(self, settings=settings, gains_by_steps=gains_by_steps)


class RunInterrupted(Interrupted):
    def __init__(self, recording: Recording) -> None:
        super().__init__(recording.outcome.status - 128)
        self.recording = recording


def trace_of(request: Request, host: Host, purpose: str = "this") -> Trace:
    """The trace of a target, with at least the detail that the request asks for."""
    if request.is_stored:
        return _stored(request, purpose)
    with _prepared(request, host) as run:
        return _spooled(run, host, request.max_size)


@contextmanager
def repeatable(request: Request, host: Host) -> Iterator[Repeat]:
    """Build a target once, to record it any number of times from the same file and input."""

    def run_with(settings: Settings, starting: Callable[[Processes], object]) -> Trace:
        nonlocal host, request
        request = replace(request, settings=settings)
        run = _run_of(request, host, _loaded(request, file))
        starting(run.processes)
        trace = _spooled(run, host, request.max_size)
        # A later run must not wait for input that the first one never read.
        host = replace(host, stdin=Input(bytes(host.stdin.data)))
        request = replace(request, finds_sources=False)
        return trace

    with _file_of(request, host) as file:
        yield run_with


def _spooled(run: "_Run", host: Host, max_size: int) -> Trace:
    from tracer.trace.spool import Spool

    spool = Spool()
    recording = _record(run, host, spool.write, lambda: spool.size, max_size)
    return Trace(run.processes.program, unless_interrupted(recording), spool.batches, run.processes)


def store(request: Request, host: Host, path: Path) -> Recording:
    """Record a target straight into a file, which is kept even after Ctrl-C.

    SIGTERM comes from a timeout or a shutdown, so the run that it cuts replaces no file.
    """
    format, request = format_of(path), request.writing(Output(path, TRACE))
    with (
        suppress(_KeepOldFile),
        _prepared(request, host) as run,
        storing(path, run.processes, format) as file,
    ):
        recording = _record(run, host, file.write, lambda: file.size, request.max_size)
        terminated = recording.interrupted and recording.outcome.signal == SIGTERM
        if terminated and path.is_file() and path.stat().st_size:
            raise _KeepOldFile
        file.finish(recording)
    return recording


class _KeepOldFile(Exception):
    pass


def fold(
    request: Request,
    host: Host,
    start: Callable[[Processes], AnyFold],
    purpose: str = "this",
    objects: bool = False,
) -> tuple[AnyFold, Recording]:
    """Feed a target's events to an analysis as they happen, and keep none of them.

    Steps come with the heap and the globals only if the analysis asks for `objects`.
    """
    if request.is_stored:
        trace = _stored(request, purpose)
        return trace.feed(start(trace.processes)), trace.recording
    request = replace(request, settings=replace(request.settings, objects=objects))
    with _prepared(request, host) as run:
        return _fold(run, host, start, request.max_size)


def fold_in(
    surroundings: Surroundings, request: Request, start: Callable[[Processes], AnyFold]
) -> tuple[AnyFold, Recording]:
    """As `fold`, for an ELF file of any name that is not to run in the private world."""
    run = _run_of(request, Host(), _loaded(request, _File(request.targets[0])))
    job = run.job._replace(surroundings=surroundings)
    return _fold(run._replace(job=job), Host(), start, request.max_size)


class Unrun(NamedTuple):
    """A target of which only the code is known."""

    program: Program
    reason: str
    """A clause that says why it did not run."""
    notices: tuple[Notice, ...] = ()


def fold_or_read(
    request: Request, host: Host, start: Callable[[Processes], AnyFold], purpose: str = "this"
) -> tuple[AnyFold, Recording] | Unrun:
    """As `fold`, for an analysis that can make do with the code where there can be no run."""
    if request.is_stored and request.runs:
        return fold(request, host, start, purpose)
    if request.is_stored:
        stored = _stored(request.with_detail(Detail.FRAMES), purpose)
        return Unrun(stored.program, "no run was asked for")
    with _file_of(request, host, "without main" if request.runs else "always") as file:
        loaded = _loaded(request, file)
        if reason := _why_unrun(request, file, loaded.image):
            loaded.program.modules.append(Module.of(loaded.image, bias=0, user=True))
            return Unrun(loaded.program, reason, tuple(loaded.notices))
        return _fold(_run_of(request, host, loaded), host, start, request.max_size)


def _fold(
    run: "_Run", host: Host, start: Callable[[Processes], AnyFold], max_size: int
) -> tuple[AnyFold, Recording]:
    if (settings := run.job.settings).max_steps is None:
        settings = replace(settings, max_steps=UNKEPT_MAX_STEPS)
    run = run._replace(job=run.job._replace(settings=settings))
    analysis = start(run.processes)
    return analysis, unless_interrupted(_record(run, host, analysis.feed, int, max_size))


def unless_interrupted(recording: Recording) -> Recording:
    """Ctrl-C ends a run in good order, and then stops whatever was to follow."""
    if recording.interrupted:
        raise RunInterrupted(recording)
    return recording


def _stored(request: Request, purpose: str) -> Trace:
    world, settings = replace(request.world, tty=False), request.settings
    if request.flags or world != World() or settings != Settings(settings.detail):
        raise UsageError(
            f"{request.targets[0]} is a stored trace, so it cannot be built or run another way",
            "Drop the compiler flags and run options, or give the program itself.",
        )
    trace = files.open_trace(request.targets[0])
    trace.require(settings.detail, purpose)
    return trace


class _Run(NamedTuple):
    job: Job
    processes: Processes
    notices: list[Notice]
    """What is known of each program before it runs."""


class _File(NamedTuple):
    """The ELF file or script of a request."""

    path: Path
    built: "Built | None" = None


@contextmanager
def _prepared(request: Request, host: Host) -> Iterator[_Run]:
    with _file_of(request, host) as file:
        yield _run_of(request, host, _loaded(request, file))


@contextmanager
def _file_of(request: Request, host: Host, partial: "Partial" = "never") -> Iterator[_File]:
    targets, world = request.targets, request.world
    if not targets:
        raise UsageError("there is nothing to trace", "Name a C file, a program or a trace.")
    if not is_built_from(targets, request.flags):
        yield _File(targets[0])
        return
    _require_buildable(request)
    from tracer.build.compile import Recipe, built

    entry = world.entry.function if world.entry else None
    with built(Recipe(targets, request.flags, request.compiler, entry, partial)) as result:
        host.diagnose(result.diagnostics)
        yield _File(result.path, result)


class _Loaded(NamedTuple):
    path: Path
    image: Image
    world: World
    program: Program
    linked: tuple[Path, ...]
    notices: list[Notice]


def _loaded(request: Request, file: _File) -> _Loaded:
    (path, world), built = scripts.resolved(file.path, request.world), file.built
    image, notices = with_debug_files(load_image(path), path)
    if request.flags and not built:
        raise UsageError(
            f"{file.path} is already built, so {' '.join(request.flags)} cannot apply",
            "Give its sources, or put the program's own arguments after `--`.",
        )
    paths, linked = (built.sources, built.libraries) if built else ({}, ())
    if not paths and request.finds_sources:
        from tracer.binary.sources import find_sources

        paths, stale = find_sources(image, request.targets[0] if built else path)
        notices += stale
    inputs = tuple(path.absolute() for path in (*request.inputs, *paths.values(), *linked))
    for output in request.outputs:
        output.check(inputs)
    by_steps = request.gains_by_steps and request.gains_by_steps(image.require_runnable())
    header = Header(
        arch=image.arch,
        detail=Detail.STEPS if by_steps else request.settings.detail,
        program=image.name,
        arguments=world.arguments,
        compiler=built.compiler if built else "",
        flags=built.flags if built else (),
        entry=world.entry.function if world.entry else "",
        stack_size=world.stack_size,
        sources={name: source.read_bytes() for name, source in paths.items()},
    )
    return _Loaded(path, image, world, Program(header, Catalog(), paths, inputs), linked, notices)


def _run_of(request: Request, host: Host, loaded: _Loaded) -> _Run:
    path, image, world, first, linked, notices = loaded
    if (entry := world.entry) and entry.prototype:
        world = replace(world, entry=_with_signature(entry, image.arch.bits, request.flags))
    search, environment = plan_search(image.require_runnable(), path, world.environment, linked)
    world = replace(world, libraries=search, environment=environment)
    stdin = Reader(host.stdin)
    console = Console(stdin.wait, stdin.read, host.echo, host.stdin.terminal)
    job = Job(image, world, console, replace(request.settings, detail=first.header.detail))
    describe = partial(_executed, first, request.finds_sources, notices)
    return _Run(job, Processes(first, [], describe), notices)


def _with_signature(entry: Entry, bits: int, flags: tuple[str, ...]) -> Entry:
    from tracer.build.prototype import built_prototype
    from tracer.linux.entry.signature import prototype_signature

    with built_prototype(entry.prototype, bits, flags) as path:
        return entry._replace(signature=prototype_signature(load_image(path), entry.function))


def _why_unrun(request: Request, file: _File, image: Image) -> str:
    """Empty if the target is to be run."""
    if not image.arch.runs:
        return f"tracer does not run {image.arch.name} code"
    if not request.runs:
        return "no run was asked for"
    if file.built and file.built.is_partial:
        return "there is no main"
    return f"{image.name} is a shared library" * (image.is_library and not request.world.entry)


def _executed(
    first: Program, finds_sources: bool, notices: list[Notice], execution: Execution
) -> Program:
    """A program that the run has loaded by an exec."""
    module, paths = execution.catalog.modules[0], dict[str, Path]()
    if finds_sources and module.data and execution.path and Path(execution.path).is_file():
        from tracer.binary.sources import find_sources

        image = Image(module.data, module.name, module.debug_files)
        paths, stale = find_sources(image, Path(execution.path))
        notices += [notice for notice in stale if notice not in notices]
    header = Header(
        arch=execution.arch,
        detail=first.header.detail,
        program=execution.program,
        arguments=execution.arguments,
        stack_size=first.header.stack_size,
        sources={name: source.read_bytes() for name, source in paths.items()},
    )
    return Program(header, execution.catalog, paths, first.inputs)


def _require_buildable(request: Request) -> None:
    for target in request.targets if "-x" not in request.flags else ():
        if not is_source(target) and not is_link_input(target):
            raise UsageError(
                f"{target} is not a source file, an object or a library",
                "The program's own arguments go after `--`.",
            )


def _record(run: _Run, host: Host, sink: Sink, size: Callable[[], int], max_size: int) -> Recording:
    background, processes = _Background(sink, size), run.processes
    executions, counts, latest = processes.executions, Counter[int](), 0

    def submit(batch: Batch) -> None:
        nonlocal latest
        if batch.execution != latest and executions[latest].ending:
            processes.sizes[latest] = counts.pop(latest, 0)
        latest = batch.execution
        counts[latest] += len(batch)
        background.submit(batch)

    def poll(steps: int) -> None:
        if background.size > max_size:
            raise LimitError(
                f"the trace grew past {max_size:,} bytes",
                "Record less with --detail frames, or raise --max-size.",
            )
        host.progress(steps)

    try:
        recording = record(run.job, processes.program.catalog, submit, poll, executions)
    finally:
        host.progress(None)
        background.close()
    for execution in executions:
        # This may add notices of its sources.
        processes.program_of(execution)
    return replace(recording, notices=(*run.notices, *recording.notices, *deaths_in(executions)))


class _Background:
    """Runs a sink on another core, one batch behind the recorder."""

    def __init__(self, sink: Sink, measure: Callable[[], int]) -> None:
        self.size = 0
        self._sink, self._measure = sink, measure
        self._worker = ThreadPoolExecutor(1)
        self._task: Future[None] | None = None

    def submit(self, batch: Batch) -> None:
        self._wait()
        # Measured between batches, so that a limit ends every run at the same step.
        self.size = self._measure()
        self._task = self._worker.submit(self._sink, batch)

    def close(self) -> None:
        self._worker.shutdown()
        self._wait()

    def _wait(self) -> None:
        if self._task:
            self._task.result()
