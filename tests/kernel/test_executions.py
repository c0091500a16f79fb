"""The events of a tree of processes, as the recorder hands them on."""

from collections import defaultdict

import pytest

from tests.kernel.test_against_linux import built, furnished
from tests.support.process_trees import WAYS, check_tree, record_tree
from tests.support.programs import BITS, compile_text
from tracer.record.events import Kind, Via


@pytest.mark.parametrize(("seed", "ways"), [(0, WAYS[::2]), (1, WAYS[1::2])])
def test_each_process_stores_what_lackey_sees(seed, ways):
    assert check_tree(seed, ways, ("-O0", "-static"))["executions"] > len(ways)


class Replay:
    """One execution alone: each write finds the old value that it states, and frames nest."""

    def __init__(self):
        self.bytes, self.ranges, self.open, self.calls = {}, [], {}, {}

    def take(self, batch, row):
        kind, frame, address = batch.kind[row], batch.frame[row], batch.addr[row]
        if kind == Kind.STACK and (length := batch.value[row]):
            span, held = range(address, address + length), batch.payload(row)
            self.ranges.append(span)
            self.bytes = {at: byte for at, byte in self.bytes.items() if at not in span}
            self.bytes.update(enumerate(held, span.stop - len(held)))
        elif kind == Kind.WRITE:
            span = range(address, address + batch.size[row])
            assert any(address in known for known in self.ranges) and frame in self.open
            old, new = (n[row].to_bytes(len(span), "little") for n in (batch.old, batch.value))
            assert bytes(self.bytes.get(at, 0) for at in span) == old
            self.bytes.update(zip(span, new, strict=True))
        elif kind == Kind.ENTER:
            assert not batch.value[row] or batch.value[row] in self.open
            # A frame that a tail call opened still belongs to the call that made its CFA.
            if batch.flag[row] != Via.TAIL:
                self.calls[address] = batch.flag[row], batch.pc[row]
            self.open[frame] = address, batch.old[row], self.calls[address]
        elif kind == Kind.LEAVE:
            assert self.open.pop(frame)[0] == address


@pytest.mark.parametrize("bits", BITS)
def test_each_execution_is_a_whole_trace(bits, tmp_path, monkeypatch):
    program = built("children", bits, tmp_path)
    monkeypatch.chdir(furnished(tmp_path / "home"))
    run, replays, entered, step = record_tree(program, seed=3), defaultdict(Replay), set(), 0
    for batch in run.batches:
        execution, replay = run.executions[batch.execution], replays[batch.execution]
        assert step <= batch.step[0]
        step = batch.step[-1]
        for row in range(len(batch)):
            replay.take(batch, row)
            if batch.kind[row] == Kind.ENTER:
                frame = batch.frame[row]
                assert frame not in entered
                entered.add(frame)
                assert batch.size[row] == (frame in execution.inherited)
                if batch.size[row]:
                    original = replays[execution.parent].open[execution.inherited[frame]]
                    assert replay.open[frame] == original
    assert len(replays) == len(run.executions) > 25
    assert not any(replay.open for replay in replays.values())
    assert all(execution.inherited for execution in run.executions[1:])
    assert len({execution.thread for execution in run.executions}) == len(run.executions)


FAMILY = """
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int argc, char **argv) {
    if (argc > 1) return 5;
    if (!fork()) execl("/bin/sh", "sh", "-c", "exec ./program again", NULL);
    if (!fork()) raise(SIGTERM);
    if (!fork()) pause();
    wait(NULL), wait(NULL);
}
"""


def summary(each):
    outcome, user = each.ending.outcome, each.catalog.modules[0].user
    return each.process, each.via, each.parent, each.arch.bits, user, outcome.reason, outcome.status


def test_executions_say_how_they_began_and_ended(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = compile_text(tmp_path, FAMILY, "-m32")
    run = record_tree(program)
    assert list(map(summary, run.executions)) == [
        (0, "start", None, 32, True, "exited", 0),
        (1, "fork", 0, 32, True, "exec", 0),
        (2, "fork", 0, 32, True, "signal", 143),
        (3, "fork", 0, 32, True, "outlived", 137),
        (1, "exec", 1, 64, False, "exec", 0),
        (1, "exec", 4, 32, True, "exited", 5),
    ]
    assert run.executions[5].arguments == ("again",)
    (note,) = run.recording.notes
    assert "process 3 (program)" in note
    assert record_tree(program).batches == run.batches != record_tree(program, seed=1).batches


PLUGINS = """
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>
int main(void) {
    int total = 0, status;
    for (int turn = 0; turn < 4; turn++) {
        if (fork()) continue;
        void *library = dlopen(turn % 2 ? "./odd" : "./even", RTLD_NOW);
        int (*function)(void) = dlsym(library, turn % 2 ? "odd" : "even");
        sched_yield();
        return function();
    }
    while (wait(&status) > 0) total += WEXITSTATUS(status);
    return total;
}
"""


def test_relatives_load_libraries_of_their_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in ("even", 1), ("odd", 10):
        compile_text(".", f"int {name}() {{ return {value}; }}", "-shared", name=f"{name}.c")
    run = record_tree(compile_text(tmp_path, PLUGINS, "-w"))
    catalog = run.executions[0].catalog
    assert run.recording.outcome.status == 22
    even, odd = catalog.modules[-2:]
    assert even.end <= odd.start or odd.end <= even.start
    assert {catalog.modules[f.module].name for f in catalog.functions if f.name == "odd"} == {"odd"}
