"""How secrets are named, what keeps a search from passing, and what is never printed."""

import json
import subprocess
import sys

import pytest

import tracer
from tests.support.gates import gate
from tests.support.programs import BITS, ROOT, compile_text, write_source

SOURCE = r"""#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#define APART __attribute__((noipa))
#define KEEP(from, size) char kept[size]; memcpy(kept, from, size); use(kept)
#define ON(name) if (!strcmp(words[1], #name))
struct context { const char *name; uint8_t key[16]; };
struct block { uint64_t half[2]; };
uint8_t master[16] = "Zq8#xW2!pL5&vB7";
static const uint8_t fixed[16] = "0123456789abcdef";
volatile int sink;
jmp_buf back;
APART void use(void *bytes) {}
APART void leaky(const uint8_t *key, size_t length) { if (key) { KEEP(key, 16); } }
APART int clean(const uint8_t *key) { return key[0] * 256 + key[9]; }
APART void by_member(struct context *context) { KEEP(context->key, 16); }
APART void by_value(int first, struct block block) { KEEP(&block, 16); }
APART void by_float(double pin) { KEEP(&pin, 8); }
APART void by_global(void) { KEEP(master, 16); }
APART void folded(void) { volatile uint8_t kept = fixed[3] * 7; }
APART void literal(void *key) { volatile int at[2]; at[0] = 0x2338715a; at[1] = 0x21325778; }
APART int answer(const uint8_t *key, int leaks) { if (leaks) { KEEP(key, 16); } return clean(key); }
APART void nested(const uint8_t *key, int n) { KEEP(key, 16); if (n) nested(key, n - 1); sink = 0; }
APART void jumps(const uint8_t *key) { KEEP(key, 16); longjmp(back, 1); }
APART void quits(const uint8_t *key) { _exit(0); }
APART void picky(const uint8_t *key) {
    if (key[0] != 'Z') /* branch */
        abort();
    use(0);
    sink = 0;
}
APART void uneven(const uint8_t *key) { for (int i = key[0]; i; i--) sink = i; }
APART void forks(const uint8_t *key) { if (!fork()) _exit(0); wait(0); }
void *idle(void *_) { return 0; }
APART void spawns(const uint8_t *key) { pthread_t t; pthread_create(&t, 0, idle, 0); }
APART void slow(const uint8_t *key) { for (int i = 0; i < 99999; i++) sink = i; KEEP(key, 16); }
void *worker(void *key) { slow(key); return 0; }
void handler(int _) {}
APART void signals(const uint8_t *key) { raise(SIGUSR1); }
static inline __attribute__((always_inline)) void merged(const uint8_t *key) { KEEP(key, 16); }
int main(int count, char **words) {
    static struct context context = {"name"};
    static uint8_t zeros[16], typed[16];
    ON(leaky) leaky(0, 0), leaky(master, 16), leaky(master, 16);
    ON(null) leaky(0, 0);
    ON(zeros) leaky(zeros, 16), clean(zeros);
    ON(earlier) leaky(master, 16), clean(master);
    ON(typed) read(0, typed, 16), leaky(typed, 16);
    ON(member) memcpy(context.key, master, 16), by_member(&context);
    ON(value) by_value(1, *(struct block *)master);
    ON(float) by_float(*(double *)master);
    ON(global) by_global();
    ON(folded) folded(), use((void *)fixed);
    ON(literal) { literal(master); puts((char *)master); return 3; }
    ON(answers) for (int i = 0; i < 3; i++) if (answer(master, i == 2) != 'Z' * 256 + 'L') abort();
    ON(nested) nested(master, 2);
    ON(jumps) if (!setjmp(back)) jumps(master);
    ON(quits) quits(master);
    ON(picky) picky(master);
    ON(uneven) uneven(master);
    ON(forks) forks(master);
    ON(spawns) spawns(master);
    ON(merged) merged(master);
    ON(child) { if (!fork()) execl(words[0], words[0], "leaky", NULL); wait(0); }
    ON(forked) { if (!fork()) leaky(master, 16), _exit(0); wait(0); }
    ON(threads) {
        pthread_t threads[2];
        for (int i = 0; i < 2; i++) pthread_create(threads + i, 0, worker, master);
        for (int i = 0; i < 2; i++) pthread_join(threads[i], 0);
    }
    ON(signals) {
        static char room[65536];
        sigaltstack(&(stack_t){room, 0, sizeof room}, 0);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, 0);
        signals(master);
    }
    return 0;
}
"""
SEAL = ROOT / "docs/examples/seal.c"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    flags = "-O1", "-pthread", "-Wl,-z,now", "-w"
    return {
        bits: compile_text(tmp_path_factory.mktemp("residue"), SOURCE, bits, *flags)
        for bits in BITS
    }


@pytest.fixture
def search(programs):
    def search(case, after, secret, bits="-m64", **options):
        return tracer.residue(programs[bits], args=[case], after=after, secret=secret, **options)

    return search


def copied(report):
    assert report.verdict.status == 1
    assert {(each.kind, each.variable) for each in report.residue} == {("copy", "kept")}
    assert all(each.confirmed and not each.earlier for each in report.residue)
    return sum(each.size for each in report.residue)


@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize(
    ("case", "after", "secret", "size"),
    [
        ("leaky", "leaky", "key:length", 16),
        ("member", "by_member", "context->key", 16),
        ("value", "by_value", "block.half[1]", 8),
        ("float", "by_float", "pin", 8),
        ("global", "by_*", "master:12", 12),
    ],
)
def test_ways_to_name_a_secret(search, bits, case, after, secret, size):
    assert copied(search(case, after, secret, bits)) == size


@pytest.mark.parametrize("bits", BITS)
def test_positions_need_no_debug_information(programs, tmp_path, bits):
    subprocess.run(["strip", "-g", programs[bits], "-o", tmp_path / "bare"], check=True)
    report = tracer.residue(tmp_path / "bare", args="leaky", after="leaky", secret="arg1:arg2")
    assert report.calls == 2
    assert sum(each.size for each in report.residue if each.kind == "copy") == 16


def test_a_key_of_zeros_is_told_from_an_empty_stack(search):
    assert copied(search("zeros", "leaky", "key:16")) == 16
    assert search("zeros", "clean", "key:16").passed


def test_a_copy_from_before_the_call(search):
    (found,) = search("earlier", "clean", "key:16").residue
    assert (found.function, found.size, found.earlier) == ("leaky", 16, True)


def test_every_run_reads_the_same_input(search):
    assert copied(search("typed", "leaky", "key:16", stdin="sixteen letters!")) == 16


def test_calls_are_compared_though_a_wrong_answer_aborts(search):
    report = search("answers", "answer", "key:16")
    assert copied(report) == 16 and report.divergence is None
    assert (report.calls, {each.call for each in report.residue}) == (3, {3})


def test_recursion_and_longjmp(search):
    assert copied(search("nested", "nested", "key:16")) == 48
    assert copied(search("jumps", "jumps", "key:16")) == 16


def test_threads_that_share_a_key(search):
    report = search("threads", "slow", "key:16")
    assert copied(report) == 16 and report.calls == 2 and report.divergence is None
    assert report.residue[0].thread and "other threads ran" in str(report.verdict.notices)


@pytest.mark.parametrize("case", ["forked", "child"])
def test_a_child_process(search, case):
    report = search(case, "leaky", "key:16")
    assert copied(report) == 16 and {each.process for each in report.residue} == {1}


def test_a_path_that_depends_on_the_secret(search):
    report = search("picky", "picky", "key:16")
    parted = report.divergence
    assert "/* branch */" in SOURCE.splitlines()[parted.site.line - 1]
    assert parted.site.instruction.startswith("j") and parted.outcome == "died of SIGABRT"
    assert parted.unknown and not report.residue and report.verdict.status == 125


def test_another_path_that_leaves_nothing_unknown_passes(search):
    report = search("uneven", "uneven", "key:16")
    assert report.passed and report.divergence.site.function == "uneven"


@pytest.mark.parametrize(
    ("case", "after", "secret", "status", "words"),
    [
        ("leaky", "clean", "key:16", 125, "no function clean was called"),
        ("null", "leaky", "key:16", 125, "key was null or empty in every call"),
        ("merged", "merged", "key:16", 125, "merged ran inlined in main"),
        ("quits", "quits", "key:16", 125, "1 call of quits never returned"),
        ("forks", "forks", "key:16", 125, "forks starts a thread or a process"),
        ("spawns", "spawns", "key:16", 125, "spawns starts a thread or a process"),
        ("signals", "signals", "key:16", 125, "a signal's stack, which is not searched"),
        ("folded", "folded", "fixed", 125, "fixed is read-only"),
        ("leaky", "leaky", "kye:16", 125, "Its parameters are key, length."),
        ("leaky", "leaky", "key:1M", 125, "key cannot be read"),
        ("leaky", "leaky", "kept", 2, "kept is a local of leaky"),
        ("leaky", "leaky", "key", 2, "does not tell the secret's size"),
        ("leaky", "leaky", "key:0", 2, "cannot read --secret"),
        ("member", "by_member", "context", 2, "with a pointer in it"),
        ("global", "by_global", "master:17", 2, "master has only 16 bytes"),
    ],
)
def test_no_pass_that_was_not_earned(programs, case, after, secret, status, words):
    given = gate("residue", programs["-m64"], "--after", after, "--secret", secret, "--", case)
    assert given[0] == status and words in given[1] and "No residue" not in given[1]


def test_what_cannot_run_twice_is_refused(tmp_path):
    trace = tracer.run(SEAL)
    with pytest.raises(tracer.TracerError, match="cannot be run again"):
        tracer.residue(trace, after="seal", secret="key:16")
    with pytest.raises(tracer.TracerError, match="write no real file"):
        tracer.residue(SEAL, after="seal", secret="key:16", allow_write=tmp_path)


@pytest.mark.parametrize("form", ["--all", "--json"])
def test_no_byte_of_the_secret_is_printed(programs, form):
    """The key is in an instruction, in its source line, and in the output of a failed run."""
    words = "--after", "literal", "--secret", "key:16", form, "--", "literal"
    status, text = gate("residue", programs["-m64"], *words)
    assert status == 1 and "movl" in text and "exited with status 3" in text
    assert not [each for each in ("Zq8#", "2338715a", "5a713823", "590901594") if each in text]


def test_json():
    words = "-O1", "--after", "seal", "--secret", "key:16", "--json"
    report = json.loads(gate("residue", SEAL, *words, stderr=False)[1])
    keys = "size", "kind", "function", "file", "line", "variable"
    assert [tuple(each[key] for key in keys) for each in report["residue"]] == [
        (16, "copy", "seal", str(SEAL), 17, "copy"),
        (64, "derived", "seal", str(SEAL), 19, "schedule"),
    ]
    assert (report["calls"], report["divergence"], report["verdict"]["status"]) == (1, None, 1)


def test_pytest_plugin(tmp_path):
    write_source(tmp_path, SEAL.read_text(), "tests/seal.c")
    tests = """
def test_leaky(stack):
    stack("seal.c", flags="-O1").assert_no_residue(after="seal", secret="key:16")

def test_wiped(stack):
    stack("seal.c", flags="-O1 -DWIPE -Wl,-z,now").assert_no_residue("seal", "key:16")
"""
    write_source(tmp_path, tests, "tests/test_seal.py")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", "--showlocals"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 failed, 1 passed" in output and "copy: 16 bytes in uint8_t copy[16]" in output
    assert "only an" not in output
