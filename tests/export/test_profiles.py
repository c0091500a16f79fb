"""Perfetto and speedscope: each file is read back by its consumer's own definitions."""

import json
from collections import Counter, defaultdict
from functools import cache

import jsonschema
import pytest
from google.protobuf.unknown_fields import UnknownFieldSet
from hypothesis import given, settings
from hypothesis import strategies as st
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

import tracer
from tests.support.programs import ROOT, SAMPLES, write_source
from tracer.render.export._packets import field
from tracer.render.page.tables import Tables
from tracer.render.page.window import Scope, Window

FLOW = ROOT / "tests/flow/programs"
PROGRAMS = {
    "add32": (SAMPLES / "add.c", "-m32"),
    "threads": (SAMPLES / "threads.c", "-pthread"),
    "tail calls": (SAMPLES / "tail_call.c", "-O2"),
    "longjmp": (SAMPLES / "longjmp.c", ""),
    "signal": (SAMPLES / "signal.c", ""),
    "coroutine": (FLOW / "contexts.c", ""),
    "crash": (SAMPLES / "buffer_overrun.c", "-fno-stack-protector"),
    "deep": (SAMPLES / "runaway_recursion.c", ""),
}


@cache
def traced(name):
    path, flags = PROGRAMS[name]
    return tracer.run(path, flags=flags, detail="frames", stack_size=1 << 19)


def calls_of(trace):
    """Each call's name, first and last step, and how many frames lie outside it."""
    depths = {None: -1}
    for call in trace.calls():
        depths[call] = depths[call.parent] + 1
    return Counter((c.name, c.entered, c.left, depths[c]) for c in trace.calls())


class Profile:
    """What a viewer makes of a file: slices that nest on tracks, and counters."""

    def __init__(self):
        self.slices, self.sizes, self.track_names = Counter(), [], []
        self.depths = defaultdict(list)
        self.open, self._clock = defaultdict(list), Counter()

    def begin(self, track, time, name):
        self._tick(track, time)
        self.open[track].append((name, time))

    def end(self, track, time):
        self._tick(track, time)
        name, start = self.open[track].pop()
        self.slices[name, start, time, len(self.open[track])] += 1
        return name

    def _tick(self, track, time):
        assert time >= self._clock[track]
        self._clock[track] = time


def read_perfetto(path):
    profile, tracks, kinds = Profile(), {}, protos.TrackEvent
    for packet in protos.Trace.FromString(path.read_bytes()).packet:
        event, track = packet.track_event, packet.track_descriptor
        assert packet.trusted_packet_sequence_id
        assert not any(len(UnknownFieldSet(message)) for message in (packet, event, track))
        if packet.HasField("track_descriptor"):
            tracks[track.uuid] = track
            profile.track_names += [track.thread.thread_name] * track.HasField("thread")
        elif event.type == kinds.TYPE_COUNTER:
            counter = tracks[event.track_uuid]
            assert counter.counter.unit == protos.CounterDescriptor.UNIT_SIZE_BYTES
            owner = tracks[counter.parent_uuid].thread.thread_name
            profile.depths[owner].append((packet.timestamp, event.counter_value))
        elif event.type == kinds.TYPE_SLICE_BEGIN:
            profile.begin(tracks[event.track_uuid].thread.tid, packet.timestamp, event.name)
        else:
            assert event.type == kinds.TYPE_SLICE_END
            name = profile.end(tracks[event.track_uuid].thread.tid, packet.timestamp)
            profile.sizes.append((name, event.debug_annotations[0].uint_value))
    return profile


def read_trace_events(path):
    profile = Profile()
    for event in json.loads(path.read_bytes())["traceEvents"]:
        if event["ph"] == "M":
            profile.track_names += [event["args"]["name"]] * (event["name"] == "thread_name")
        elif event["ph"] == "C":
            owner = event["name"].removeprefix("stack depth of ")
            profile.depths[owner].append((event["ts"], event["args"]["bytes"]))
        elif event["ph"] == "B":
            profile.begin(event["tid"], event["ts"], event["name"])
        else:
            assert event["ph"] == "E"
            profile.sizes.append((profile.end(event["tid"], event["ts"]), event["args"]["size"]))
    return profile


def read_speedscope(path):
    document, profile = json.loads(path.read_bytes()), Profile()
    names = [frame["name"] for frame in document["shared"]["frames"]]
    for number, track in enumerate(document["profiles"]):
        profile.track_names.append(track["name"])
        for event in track["events"]:
            assert track["startValue"] <= event["at"] <= track["endValue"]
            if event["type"] == "O":
                profile.begin(number, event["at"], names[event["frame"]])
            else:
                assert profile.end(number, event["at"]) == names[event["frame"]]
    return profile


FILES = {
    "run.pftrace": ("perfetto", read_perfetto),
    "run.json": ("perfetto", read_trace_events),
    "run.speedscope.json": ("speedscope", read_speedscope),
}


def exported(trace, directory, file):
    format, read = FILES[file]
    tracer.export(trace, to=format, output=directory / file)
    profile = read(directory / file)
    assert not any(profile.open.values())
    return profile


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("name", PROGRAMS)
def test_slices_are_the_calls_of_the_trace(name, file, tmp_path):
    assert exported(traced(name), tmp_path, file).slices == calls_of(traced(name))


@pytest.mark.parametrize("file", FILES)
def test_threads_and_coroutines_have_tracks(file, tmp_path):
    threads = exported(traced("threads"), tmp_path, file).track_names
    assert sorted(threads) == ["thread 0", "thread 1", "thread 2"]
    coroutine = exported(traced("coroutine"), tmp_path, file).track_names
    assert coroutine == ["thread 0", "thread 0, coroutine 1"]


@pytest.mark.parametrize("file", ["run.pftrace", "run.json"])
def test_the_counter_rises_by_each_frame(file, tmp_path):
    trace = traced("threads")
    profile = exported(trace, tmp_path, file)
    assert Counter(profile.sizes) == Counter((call.name, call.size) for call in trace.calls())
    peaks = tracer.usage(trace).threads
    assert len(peaks) == 3
    for peak in peaks:
        samples = profile.depths[f"thread {peak.thread}"]
        assert max(depth for _, depth in samples) == peak.peak
        assert samples == sorted(samples, key=lambda sample: sample[0])
        assert samples[-1][1] == 0


@pytest.mark.parametrize("bits", ["-m32", "-m64"])
def test_a_handler_on_another_stack_has_one_depth_in_every_command(tmp_path, bits):
    text = """
        #include <signal.h>
        static char other[65536];
        static void handler(int number) { volatile char room[20000]; room[0] = number; }
        int main(void) {
            volatile char own[10000];
            own[0] = 1;
            sigaltstack(&(stack_t){.ss_sp = other, .ss_size = sizeof other}, 0);
            struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
            sigaction(SIGUSR1, &action, 0);
            return raise(SIGUSR1);
        }"""
    trace = tracer.run(
        write_source(tmp_path, text), flags=[bits, "-fno-pie", "-no-pie"], detail="steps"
    )
    peak = tracer.usage(trace).peak
    assert 20_000 < peak < 20_100
    profile = exported(trace, tmp_path, "run.pftrace")
    assert max(depth for _, depth in profile.depths["thread 0"]) == peak
    assert Tables(trace, Scope.of(trace, Window())).moments["depth"].max() == peak
    assert f"peak of {peak:,} bytes" in str(tracer.stack(trace, at="peak"))


def test_speedscope_accepts_the_file_by_its_own_schema(tmp_path):
    path = ROOT / "node_modules/speedscope/dist/release/file-format-schema.json"
    schema = json.loads(path.read_text())
    tracer.export(traced("coroutine"), output=tmp_path / "run.speedscope.json")
    document = json.loads((tmp_path / "run.speedscope.json").read_text())
    jsonschema.validate(document, schema)
    assert {"name": "produce", "file": "contexts.c", "line": 14} in document["shared"]["frames"]
    del document["profiles"][1]["events"][0]["at"]
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document, schema)


@pytest.mark.parametrize("file", FILES)
def test_names_stay_text(file, tmp_path):
    name = "a%b</script>é" + "x" * 5000
    source = write_source(tmp_path, f'void f(void) __asm__("\\"{name}\\"");\n')
    source.write_text(source.read_text() + "void f(void) {} int main(void) { f(); }")
    trace = tracer.run(source.rename(tmp_path / 'a "b%s.c'), flags="-g0")
    assert name in {found for found, *_ in exported(trace, tmp_path, file).slices}


@settings(derandomize=True, max_examples=100, database=None)
@given(st.integers(0, 2**64 - 1), st.text(max_size=300))
def test_fields_are_encoded_as_protobuf_does(uuid, name):
    expected = protos.TrackDescriptor(uuid=uuid, name=name).SerializeToString()
    assert field(1, uuid) + field(2, name.encode()) == expected
