"""`tracer why`."""

import json

import pytest

import tracer
from tests.support.programs import SAMPLES, run_cli, write_source
from tracer.errors import TracerError

SOURCE = """#include <string.h>
#include <unistd.h>
struct point { int x, y; };
void bump(int *n) { ++*n; }
int main(int argc, char **argv) {
    struct point p = {1, 2};
    char word[8];
    for (int i = 0; i < 50000; i++)
        bump(&p.y);
    for (int i = 0; i < 5; i++)
        p.x = i;
    read(0, word, 3);
    memset(word, 'z', argc + 1);
}
"""


@pytest.fixture(scope="module", params=["-m32", "-m64"])
def trace(request, tmp_path_factory):
    source = write_source(tmp_path_factory.mktemp("why"), SOURCE)
    return tracer.run(source, flags=request.param, stdin="abc")


def told(history):
    return [(w.function, w.line, w.count, w.old, w.new) for w in history.writes if not w.stale]


def test_latest_first_with_a_loop_as_one(trace):
    (loop, first) = told(tracer.why(trace, "p.x"))
    assert loop == ("main", 11, 5, "3", "4")
    assert (first[1], first[4]) == (6, "1")


def test_at_a_moment_and_with_a_limit(trace):
    history = tracer.why(trace, "main:p.y", at="bump#40000", limit=2)
    assert told(history) == [("bump", 4, 1, "40001", "40002"), ("bump", 4, 1, "40000", "40001")]
    assert history.earlier >= 39999


def test_library_and_kernel_writes_name_the_call(trace):
    writes = tracer.why(trace, "word").writes[:2]
    named = [(write.library, write.by_kernel, write.line) for write in writes]
    assert named == [("memset", False, 13), ("read", True, 12)]


def test_an_address_gives_the_same_writes(trace):
    by_name = tracer.why(trace, "p.x")
    by_address = tracer.why(trace, f"{by_name.subject.address:#x}:4", f"step:{by_name.moment.step}")
    assert [w.step for w in by_address.writes[:2]] == [w.step for w in by_name.writes[:2]]


@pytest.mark.parametrize(
    ("of", "cause"),
    [
        ("wrod", "Did you mean word"),
        ("p.z", "p has no z"),
        ("absent:p", "no function absent"),
        ("0x10", "on no stack"),
        ("*p", "cannot read"),
    ],
)
def test_what_cannot_be_found(trace, of, cause):
    with pytest.raises(TracerError, match=cause):
        tracer.why(trace, of)


def test_the_command_finds_who_smashed_a_return_address():
    result = run_cli("why", SAMPLES / "buffer_overrun.c", "--of", "return-address", "--json")
    smash, call = json.loads(result.stdout)["writes"][:2]
    assert (smash["library"], smash["line"], call["line"]) == ("strcpy", 12, 18)
