"""Every command follows a run's forks and execs."""

import json
import re
from collections import Counter
from contextlib import chdir
from pathlib import Path

import pytest
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

import tracer
from tests.support.programs import BITS, compile_files, run_native
from tracer.cli.main import main
from tracer.errors import UsageError
from tracer.trace.processes import PerExecution
from tracer.trace.trace import Trace

SOURCE = Path(__file__).with_name("programs") / "family.c"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Builds the program once for each set of flags, in the working directory."""
    directory = tmp_path_factory.mktemp("family")

    def build(bits="-m64", level="-O0"):
        path = directory / f"family{bits}{level}"
        if not path.exists():
            compile_files(path, [SOURCE], bits, level, "-pthread", "-w")
        return path

    with chdir(directory):
        yield build


@pytest.fixture(scope="module")
def nested(built):
    return tracer.run(built("-m32"), args=["nested"], detail="steps", output="nested.parquet")


@pytest.fixture(scope="module")
def spawns(built):
    """A 64-bit program that runs a 32-bit one twice, and a shell."""
    arguments = ["spawns", built("-m32").name]
    return tracer.run(built(), args=arguments, detail="steps", output="spawns.parquet")


def command(capfd, words):
    status = main(words.split())
    return status, *capfd.readouterr()


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize("mode", ["nested", "threads", "jumps", "spawns"])
def test_check_raises_no_alarm_on_what_a_child_inherits(built, mode, bits, level):
    arguments = [mode, built(bits, level)]
    trace = tracer.run(built(bits, level), args=list(map(str, arguments)), detail="steps")
    native = run_native(built(bits, level), *arguments)
    assert (trace.status, trace.stdout) == (native.returncode, native.stdout) and not trace.status
    assert len(trace.executions) > 1 and tracer.check(trace) == []


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("bits", BITS)
def test_a_bug_of_many_children_is_one_finding(built, bits, level):
    findings = tracer.check(built(bits, level), args=["overrun", "5"])
    (found,) = (finding for finding in findings if finding.rule == "out-of-bounds")
    assert (found.process, found.count) == (1, 5) and "name[8]" in found.message


@pytest.mark.parametrize("bits", BITS)
def test_what_the_parent_never_wrote_is_undefined_in_the_child(built, bits):
    (found,) = tracer.check(built(bits), args=["unset"])
    assert (found.rule, found.function, found.process) == ("uninitialized-read", "unset", 1)


def test_a_child_is_not_checked_or_stored_without_its_parent(nested):
    with pytest.raises(UsageError, match="without its parent"):
        tracer.check(nested.process(1))
    with pytest.raises(UsageError, match="without its parent"):
        nested.process(1).save("child.parquet")


def test_a_death_and_a_survivor_are_told_and_fail_no_gate(built, capfd):
    status, out, err = command(capfd, f"check {built()} -- deaths")
    assert status == 0 and "No stack bugs" in out
    assert f"process 1 ({built().name}) died of SIGABRT" in err and "cut short process 2" in err
    _, out, err = command(capfd, f"stack {built()} --at crash -- deaths")
    assert "deaths" in out and "this shows process 1" in err


def test_usage_covers_every_process_and_counts_no_copy_as_a_call(nested, capfd):
    status, out, _ = command(capfd, "usage nested.parquet --json --budget 3K")
    report = json.loads(out)
    assert [thread["process"] for thread in report["threads"]] == [0, 1, 2]
    assert report["threads"][2]["path"][:4] == ["main", "nested", "inner", "deep"]
    calls = {function["name"]: function["calls"] for function in report["functions"]}
    assert (calls["main"], calls["inner"], calls["deep"]) == (1, 1, 4)
    assert status == 1 and len(report["budgets"]) == 1 and len(nested.calls("inner")) == 1


def test_usage_covers_every_program(spawns, built):
    peaks = {(peak.process, peak.program): peak.peak for peak in tracer.usage(spawns).threads}
    alone = tracer.usage(built("-m32"), args=["leaf"]).deepest
    assert peaks[1, built("-m32").name] == peaks[2, built("-m32").name] == alone.peak


def test_a_wrapper_script_has_its_program_s_verdict_and_snapshot(built, capfd):
    Path("wrapper").write_text(f"#!/bin/sh\n./{built().name} leaf\n")
    Path("idle").write_text("#!/bin/sh\necho a | cat\n")
    for name in "wrapper", "idle":
        Path(name).chmod(0o755)
    assert command(capfd, "check wrapper")[0] == 0
    status, _, err = command(capfd, "check idle")
    assert status == 125 and "no user code ran" in err
    wrapped, direct = tracer.run("wrapper"), tracer.run(built(), args=["leaf"])
    assert str(tracer.snapshot(wrapped)) == str(tracer.snapshot(direct))


def test_a_snapshot_holds_what_children_do(built, spawns, capfd):
    assert command(capfd, f"snapshot {built()} --file s.stack --update -- overrun 2")[0] == 0
    assert command(capfd, f"snapshot {built()} --file s.stack -- overrun 2")[0] == 0
    status, out, _ = command(capfd, f"snapshot {built()} --file s.stack -- overrun 3")
    assert status == 1 and "`fill`" in out
    assert "\n  main\n" in Path("s.stack").read_text()
    assert f"function  {built('-m32').name}:deep" in str(tracer.snapshot(spawns))
    tracer.assert_snapshot(spawns, "spawns.stack", update=True)
    tracer.assert_snapshot(spawns, "spawns.stack")


def test_the_listing_marks_each_change_of_process(nested, capfd):
    _, out, _ = command(capfd, "run nested.parquet --depth 3")
    assert [line.strip("┄ ") for line in out.splitlines() if line.startswith("┄")] == [
        "process 1, forked from process 0 with a copy of its stack",
        "process 2, forked from process 1 with a copy of its stack",
        "process 2 exits with status 0",
        "process 1",
        "process 1 exits with status 0",
        "process 0",
    ]
    assert out.count("main(") == 1 and out.count("fork returns 0") == 2


def test_a_long_listing_skips_across_processes(spawns, capfd):
    _, out, _ = command(capfd, "run spawns.parquet --limit 100")
    assert "stdout: from a shell" in out and "deep 1" in out and "exit status 0" in out


def test_stack_and_why_pick_a_process(nested, capfd):
    names = [frame.name for frame in tracer.stack(nested).frames]
    assert names.count("deep") == 4 and "inner" in names
    assert "deep" not in str(tracer.stack(nested.process(1)))
    _, out, err = command(capfd, "stack nested.parquet --at deep")
    assert "this shows process 2" in err and "int mine" in out
    _, out, _ = command(capfd, "why nested.parquet --of nested:bytes --process 1")
    assert "fill" in out
    status, _, err = command(capfd, "stack nested.parquet --process 3")
    assert status == 2 and "from 0 to 2" in err


def test_a_child_s_stack_begins_as_its_parent_s(nested):
    fork, (inner,) = nested.executions[1], nested.calls("inner")
    parent, copy = nested.process(0).state_at(fork.step), nested.process(1)
    child = Trace(copy.program, copy.recording, copy.batches).state_at(fork.step)
    assert [f.cfa for f in child.frames()] == [f.cfa for f in parent.frames()]
    assert child.read(inner.cfa - 300, 400) == parent.read(inner.cfa - 300, 400) != bytes(400)


def test_what_a_grandchild_inherited_has_its_values_and_writers(nested):
    fork, child = nested.executions[2], nested.process(2)
    (write,) = (w for w in tracer.why(child, "inner:mine").writes if not w.stale)
    assert (write.function, write.new) == ("inner", "7") and write.step < nested.executions[1].step
    assert write.thread == nested.calls("inner")[0].thread != fork.thread
    picture = str(tracer.stack(child, at="deep"))
    assert re.search(r"int mine +7 ", picture) and "varying" in picture
    returned = next(event for event in child.events("leave") if event.registers)
    assert fork.step < returned.step and child.state_at(returned.step).register("eax") == 0


def test_frames_and_diff_take_in_the_children(nested, spawns, built, capfd):
    alone = tracer.frames(built("-m32"), args=["leaf"])
    assert tracer.frames(nested)["deep"].slots == alone["deep"].slots
    assert "deep" in tracer.frames(spawns)
    _, out, _ = command(capfd, f"diff {built()} --against {built('-m64', '-O2')} -- nested")
    assert "deep" in out and "differ at" not in out


@pytest.mark.parametrize("process", ["0", "2", "1.1"])
def test_the_page_and_tenet_show_one_process(nested, process, capfd):
    assert command(capfd, f"view nested.parquet -o page.html --process {process}")[0] == 0
    assert command(capfd, f"export nested.parquet --to tenet -o t.log --process {process}")[0] == 0
    steps = len(nested.process(process).table("step"))
    assert len(Path("t.log").read_text().splitlines()) == steps


def test_perfetto_has_a_track_for_each_process(spawns):
    tracer.export(spawns, output="run.pftrace")
    packets = protos.Trace.FromString(Path("run.pftrace").read_bytes()).packet
    tracks = [packet.track_descriptor for packet in packets if packet.HasField("track_descriptor")]
    pids = [track.process.pid for track in tracks if track.HasField("process")]
    assert len(set(pids)) == len(pids) == len({each.process for each in spawns.executions}) >= 4
    owners = {track.uuid: track.thread.pid for track in tracks}
    events = (packet.track_event for packet in packets)
    deep = Counter(owners[event.track_uuid] for event in events if event.name == "deep")
    assert deep == {pids[1]: 8, pids[2]: 8}


@pytest.mark.parametrize("name", ["run.json", "run.speedscope.json"])
def test_the_json_profiles_name_each_program_s_functions(spawns, name):
    tracer.export(spawns, output=name, to="speedscope" if "speed" in name else "perfetto")
    file = json.loads(Path(name).read_text())
    if "profiles" in file:
        events = (e for profile in file["profiles"] for e in profile["events"] if e["type"] == "O")
        names = [file["shared"]["frames"][event["frame"]]["name"] for event in events]
    else:
        names = [event["name"] for event in file["traceEvents"] if event["ph"] == "B"]
    assert Counter(names) == Counter(spawns.table("enter")["function"].to_pylist())


def test_a_finished_execution_is_let_go(built):
    live = tracer.run(built(), args=["overrun", "20"], detail="frames")
    kept, most = PerExecution(live.processes, id), 0
    for batch in live.batches():
        kept.of(batch)
        most = max(most, len(kept.running))
    assert most == 2
