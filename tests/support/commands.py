"""Every command does its job on a program, however that was built."""

import contextlib
import io
import json
import random
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import tracer
from tests.support.bugs import all_bugs, flags_of
from tests.support.corpus import torture_cases
from tests.support.programs import BITS, ROOT
from tests.support.samples import ALL_SAMPLES
from tests.support.totals import skipped
from tracer.cli.main import main
from tracer.notices import Topic

_LEVELS = ("-O0", "-O0", "-Og", "-O1", "-O2", "-O3", "-Os")
_FLAGS = (
    *("-fno-plt", "-fcf-protection", "-fstack-protector-all", "-fstack-clash-protection"),
    *("-static", "-no-pie", "-fPIC", "-flto", "-s", "-g0", "-g1", "-g3", "-gdwarf-2", "-gdwarf-4"),
    *("-fomit-frame-pointer", "-fno-omit-frame-pointer", "-mstackrealign", "-mno-red-zone"),
    *("-fno-asynchronous-unwind-tables", "-fexceptions", "-finstrument-functions", "-gz"),
    *("-D_FORTIFY_SOURCE=2", "-ftrivial-auto-var-init=pattern", "-msse4.2", "-Wl,-z,now"),
)
_MOST_STEPS = 400_000
_STEPS_TO_LOAD_CXX = 2_500_000


@dataclass(frozen=True)
class Build:
    source: Path
    compiler: str
    flags: tuple[str, ...]

    def __str__(self):
        return " ".join((self.compiler, self.source.name, *self.flags))


def builds(seed=0):
    """Each source with a few flags drawn at random. One in five is for clang."""
    chance = random.Random(seed)
    flows = sorted((ROOT / "tests/flow/programs").iterdir())
    sources = [(path, ("-pthread", "-DDEPTH=50")) for path in flows] * 8
    sources += [(each.path, each.flags) for each in ALL_SAMPLES if not each.is_assembly] * 4
    sources += [(bug.path, flags_of(bug.path)) for bug in all_bugs() if bug.path.suffix == ".c"]
    sources += [(case.source, ("-lm",)) for case in torture_cases()[::6]]
    return [
        Build(
            source,
            "gcc" if chance.randrange(5) else "clang",
            (chance.choice(BITS), chance.choice(_LEVELS), "-g", *chance.sample(_FLAGS, 3), *own),
        )
        for source, own in sources
    ]


def check_commands(build):
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        libraries = ["-lstdc++"] * (build.source.suffix == ".cc")
        words = [build.compiler, "-w", build.source, *build.flags, *libraries, "-o", "program"]
        if subprocess.run(words, capture_output=True).returncode:
            return skipped("do not compile")
        most = _MOST_STEPS + _STEPS_TO_LOAD_CXX * len(libraries)
        _run("run program --detail steps -o run.parquet --max-steps", str(most))
        _compare_details()
        commands = list(_commands())
        for command in commands:
            _run(*command)
        return {"builds": 1, "commands": len(commands)}


def _compare_details():
    """With `steps` each write's instruction comes from a hook; with `writes`, most from a plan."""
    hooked = tracer.load("run.parquet")
    if hooked.outcome.reason != "limit":
        assert tracer.run("program").table("write", "sp") == hooked.table("write", "sp")


def _commands():
    yield ("run run.parquet --old",)
    yield ("run run.parquet --all --syntax intel --limit 3000",)
    yield ("run run.parquet --syntax intel --detail writes",)
    yield ("usage run.parquet --all",)
    yield ("check run.parquet",)
    yield ("check run.parquet --sarif",)
    yield ("frames run.parquet -o frames.svg",)
    yield ("stack run.parquet -o stack.svg",)
    yield ("stack run.parquet --at end",)
    yield ("diff run.parquet --against run.parquet",)
    yield ("snapshot run.parquet --file snapshot --update --expect-status any",)
    yield ("snapshot run.parquet --file snapshot",)
    first = next(tracer.load("run.parquet").events("step")).step
    yield "view run.parquet -o page.html --to", str(first + 100_000)
    for format in "perfetto", "speedscope", "tenet":
        yield f"export run.parquet -o exported.{format} --to", format
    layouts = json.loads(_run("frames run.parquet --json") or "{}").get("functions", [])
    for layout in layouts[-2:]:
        yield "stack run.parquet --at", layout["name"]
        for name in [slot["name"] for slot in layout["slots"] if slot["type"]][:2]:
            yield "why run.parquet --of", f"{layout['name']}:{name}"


def _names_a_refusal(said):
    """Whether a gate reached its verdict on a run that tracer changed, which is no failure."""
    notices = tracer.load("run.parquet").recording.notices
    return any(n.kind in (Topic.SYSTEM_CALL, Topic.FILE) and n.cause in said for n in notices)


def _run(command, *words):
    output, errors = (io.TextIOWrapper(io.BytesIO()) for _ in range(2))
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(errors):
        status = main([*command.split(), *words])
    for stream in output, errors:
        stream.seek(0)
    said = errors.buffer.read().decode(errors="replace")
    is_verdict = command.startswith(("check", "snapshot")) and _names_a_refusal(said)
    # `run` passes on the program's own status, so only a message tells its refusals.
    assert status not in (2, 125) or not said or is_verdict, f"{command} {words}: {said}"
    return output.buffer.read()
