"""What a finding says, and correct programs that resemble a bug."""

import pytest

import tracer
from tests.support.programs import BITS, ROOT, compile_text, run_cli, write_source

pytestmark = pytest.mark.parametrize("bits", BITS)


def findings_in(tmp_path, text, flags, **options):
    return tracer.check(write_source(tmp_path, text), flags=f"{flags} -w", **options)


BLOCKS = """#include <alloca.h>
int main(int argc, char **argv) {
    int first[argc + 4];
    short second[argc + 2], large[argc * 5000];
    char *block = alloca(argc + 6);
    first[4] = second[2] = large[4999] = block[6] = 0;
    first[argc + 4] = 1;
    second[argc + 2] = 1;
    large[argc * 5000] = 1;
    block[argc + 6] = 1;
}"""


@pytest.mark.parametrize("probes", ["", "-fstack-clash-protection", "-fstack-check"])
def test_each_block_has_its_own_extent_and_name(tmp_path, bits, probes):
    found = findings_in(tmp_path, BLOCKS, f"{bits} {probes}")
    objects = "`int first[5]`", "`short second[3]`", "`short large[5000]`", "a block from"
    assert [finding.line for finding in found] == [7, 8, 9, 10]
    for finding, name in zip(found, objects, strict=True):
        assert finding.message.startswith(f"main writes past the end of {name}")
    assert "it has 7 bytes" in found[3].notes[0].text


def test_a_dead_local_lies_below_the_stack_pointer(tmp_path, bits):
    text = """int *keep(void) { int x = 3, *p = &x; return p; }
    int main(void) { int *q = keep(); return abs(*q) < getpid(); }"""
    (finding,) = findings_in(tmp_path, text, bits)
    assert "below the stack pointer" in finding.notes[0].text


@pytest.mark.parametrize("fill", ['scanf("%s", line)', "while (n < 64) line[n++] = getchar()"])
def test_an_overwritten_value_is_shown_whole(tmp_path, bits, fill):
    text = f"""#include <stdio.h>
    void ask(void) {{ static int n; char line[8]; {fill}; }}
    int main(void) {{ ask(); }}"""
    found = findings_in(tmp_path, text, bits, stdin=b"A" * 64)
    smash = next(finding for finding in found if finding.rule == "return-address-overwritten")
    letters = "0x" + "41" * (int(bits[2:]) // 8)
    assert hex(smash.new) == letters and smash.notes[0].text.endswith(letters)
    for finding in found:
        saved = [row.value for row in finding.picture.rows if row.holds.startswith("saved")]
        assert saved and all(value.endswith(letters) for value in saved)


MEMBERS = """struct point { int x, z; };
struct all { char name[8]; int low[4], high[4]; struct point path[3]; short grid[3][5]; int id; };
#define HIGH(i) s.high[i - 1]
#define LOW(i) s.low[i + 4]
void index_all(int n) {
    struct all s = {0};
    s.name[n + 6] = s.low[n + 2] = s.high[n + 2] = s.path[n + 1].z = s.grid[n + 1][n + 3] = 1;
    HIGH(n) = LOW(n - 5) = 1;
    for (unsigned long i = 0; i < sizeof s; i++) s.id += ((char *)&s)[i], ((char *)&s)[i] = 0;
    s.name[n + 7] = s.id;
    s.low[n + 3] = s.id + s.high[0];
    s.id = s.high[n + 3];
    s.path[n + 2].x = 1;
    s.grid[n + 2][n - 1] = s.id;
}
int main(void) { index_all(1); }"""


def test_an_index_stays_in_its_member_without_the_source(tmp_path, bits):
    program = compile_text(tmp_path, MEMBERS, bits)
    program.with_suffix(".c").unlink()
    found = tracer.check(program)
    assert [finding.line for finding in found] == [10, 11, 12, 13, 14]
    for finding, name in zip(found, ["name", "low", "high", "path", "grid"], strict=True):
        assert f" s.{name}[" in finding.message.partition(", into")[0]


SUBSCRIPTS = """#define N 2
#define OTHER z
#define UNUSED(x) (OTHER + 1)
int pick(int a, int b) { return a + b; }
int main(void) {
    int y = 1, a[N] = {1, 2}, z = 3, r;
    char c = 1;
    r = N > 2 ? a[2] : y + OTHER;
    if (N > 2) r = a[N]; else r = OTHER;
    r = sizeof a[N] * OTHER + UNUSED(a[N]);
    r = UNUSED(a[N]);
    a[c] = a[N - 1] + OTHER;
    r = pick(
        a[N - 1], OTHER + 1);
    r = pick(a[N], 0); a[0] = OTHER;
    y = 2; a[-1] = 0;
}"""


def test_only_a_subscript_that_runs_is_judged(tmp_path, bits):
    assert [finding.line for finding in findings_in(tmp_path, SUBSCRIPTS, bits)] == [15, 16]


@pytest.mark.parametrize("level", ["-O0", "-Os", "-O2"])
def test_a_variable_owns_its_slot_only_in_its_scope(tmp_path, bits, level):
    text = """#include <string.h>
    __attribute__((noinline)) void *clear(volatile char *p, int n) { while (n--) *p++ = 0; }
    int main(int n, char **argv) {
        { char small[32]; clear(memset(small, 1, 32 * n), 32); }
        clear((char *)(long[20]){1}, 20 * sizeof(long));
    }"""
    assert findings_in(tmp_path, text, f"{bits} {level}") == []


def test_a_cancelled_thread_unwinds_from_within_a_known_call(tmp_path, bits):
    text = """#include <pthread.h>
    #include <unistd.h>
    int ends[2], tidied;
    void tidy(void *unused) { tidied = 1; }
    void await(void) { char byte[4]; read(ends[0], byte, 1); }
    void *work(void *p) { pthread_cleanup_push(tidy, 0); await(); pthread_cleanup_pop(0); }
    int main(void) {
        pthread_t thread;
        pipe(ends), pthread_create(&thread, 0, work, 0), usleep(1000);
        pthread_cancel(thread), pthread_join(thread, 0);
        return !tidied;
    }"""
    source, flags = write_source(tmp_path, text), f"{bits} -w -pthread -fexceptions"
    tracer.assert_no_bugs(tracer.run(source, flags=flags, detail="steps"))


SHARED_STACK = """#include <string.h>
#include <ucontext.h>
char stack[16384], copy[sizeof stack];
ucontext_t outer, inner;
void yield(void) { swapcontext(&inner, &outer); }
void work(void) { yield(); }
int main(int argc, char **argv) {
    getcontext(&inner);
    inner.uc_stack = (stack_t){stack, 0, sizeof stack}, inner.uc_link = &outer;
    makecontext(&inner, work, 0);
    swapcontext(&outer, &inner);
    memcpy(copy, stack, sizeof stack);
    for (void **at = (void **)stack; at < (void **)(stack + sizeof stack); at++)
        if (*at > (void *)work && *at < (void *)main) *at = 0;
    if (argc == 1) memcpy(stack, copy, sizeof stack);
    swapcontext(&outer, &inner);
}"""


def test_a_waiting_stack_may_be_overwritten_if_it_is_put_back(tmp_path, bits):
    assert findings_in(tmp_path, SHARED_STACK, bits) == []
    (finding,) = findings_in(tmp_path, SHARED_STACK, bits, args=["forget"])
    assert (finding.rule, finding.line) == ("return-address-overwritten", 14)


@pytest.mark.parametrize(
    ("body", "blamed"),
    [
        ("int sum, *p = 0; sum += 1; *p = sum;", None),
        ("int a[1], spare[9], n = 1; spare[n + 8] = 0; return 7 / (n - 1);", None),
        ("wipe(); follow();", b"uninitialized-read: follow reads `p`"),
    ],
)
def test_a_crash_is_blamed_only_on_its_cause(tmp_path, bits, body, blamed):
    text = f"""void wipe(void) {{ volatile char zeros[64] = {{0}}; }}
    void follow(void) {{ int *p; *p = 1; }}
    int main(void) {{ {body} }}"""
    result = run_cli("run", write_source(tmp_path, text), bits, "-w")
    assert result.returncode > 128
    assert blamed in result.stderr if blamed else b"tracer check" not in result.stderr
    assert (b"a null pointer" in result.stderr) == (result.returncode == 139)


def test_an_inlined_function_is_shown_within_its_host(tmp_path, bits):
    text = """#include <string.h>
    static inline void name(char *to, char *from) { strcpy(to, from); }
    int main(int argc, char **argv) {
        char text[4];
        name(text, argv[1]);
        return puts(text) < 0;
    }"""
    finding = findings_in(tmp_path, text, f"{bits} -O2", args=["four"])[0]
    calls = [(each.function, each.line) for cycle in finding.calls for each in cycle.frames]
    assert (finding.function, calls) == ("name", [("strcpy", None), ("name", 2), ("main", 5)])


def test_a_global_register_variable_is_known_without_the_source(tmp_path, bits):
    text = """register long count asm("ebx");
    void up(void) { count++; }
    int main(void) { up(); _exit(0); }"""
    program = compile_text(tmp_path, text, bits, "-w", "-no-pie", "-fno-pie")
    program.with_suffix(".c").unlink()
    assert tracer.check(program) == []


def test_every_kind_of_stack_can_overflow(tmp_path, bits):
    source = ROOT / "tests/usage/overflows.c"
    program = compile_text(tmp_path, source.read_text(), bits, "-pthread")
    for kind, way in [
        ("thread", "recurse"),
        ("signal", "arrays"),
        ("coroutine", "recurse"),
        ("guarded", "leap"),
    ]:
        found = tracer.check(program, args=[kind, way, "50000"])
        assert [finding.rule for finding in found] == ["stack-overflow"], kind
        assert (f"{kind} stack" in found[0].message) == (kind in ("signal", "coroutine"))
