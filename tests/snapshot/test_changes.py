"""What must move a snapshot, and the words that say so."""

import pytest

import tracer
from tests.support.programs import BITS, write_source

PROGRAM = """
#define KEEP __attribute__((noipa))
struct point { int x, y; };
struct flags { unsigned a : 3, b : 5; };
int table[4];
KEEP int helper(int n) { return n + 1; }
KEEP int other(int n) { return n + 2; }
KEEP void keep(void *p) {}
KEEP int forward(int n) { return helper(n); }
KEEP int twice(int n) { return helper(n) + 1; }
KEEP int parse(int n) {
    char word[16];
    volatile int limit = 5;
    struct point p = {n, 2};
    struct flags f;
    int list[3] = {1, 2, 3}, *volatile at = &table[1];
    const char *volatile text = "yes";
    f.b = 9;
    word[0] = n;
    keep(word), keep(&p), keep(&f), keep(list);
    return limit;
}
int main(void) { parse(1); forward(2); twice(3); other(4); return 0; }
"""

CHANGES = {
    "larger array": ("word[16]", "word[256]", "`parse` grew from", "became `char word[256]`"),
    "new local": ("char word", "char line[256]; keep(line); char word", "new `char line[256]`"),
    "added call": ("return limit", "other(0); return limit", "`parse` now calls `other`"),
    "library call": ("return limit", "__builtin_puts(text); return limit", "now calls `puts`"),
    "one more call": ("twice(3);", "twice(3); twice(3);", "`main` calls `twice` 2 times, not 1"),
    "lost call": ("other(4);", "", "`main` no longer calls `other`"),
    "value": ("limit = 5", "limit = 6", "`parse` writes 6 to `limit`, not 5"),
    "member": ("{n, 2}", "{n, 7}", "writes 7 to `p.y`, not 2"),
    "element": ("{1, 2, 3}", "{1, 8, 3}", "writes [1]=8 to `list[]`, not [1]=2"),
    "bit-field": ("f.b = 9", "f.b = 10", "to `f.{a,b}`"),
    "pointer": ("&table[1]", "&table[2]", "writes &table+8 to `at`, not &table+4"),
    "string": ('"yes"', '"no"', 'writes "no" to `text`, not "yes"'),
}
OPTIMISED_CHANGES = {
    "tail call": (
        "return helper(n); }",
        "return helper(n) - 1; }",
        "lost its tail call to `helper`",
    ),
    "register": ("helper(n) + 1", "helper(n) + n", "`twice`", "saves `"),
}


def run(directory, text, flags=""):
    return tracer.run(write_source(directory, text), flags=flags)


@pytest.fixture(scope="module")
def snapshots(tmp_path_factory):
    directory = tmp_path_factory.mktemp("snapshots")
    for flags in (f"{bits} {level}" for bits in BITS for level in ("-O0", "-O2")):
        tracer.assert_snapshot(run(directory, PROGRAM, flags), directory / flags, update=True)
    return directory


def failure(trace, file, **options):
    with pytest.raises(AssertionError) as raised:
        tracer.assert_snapshot(trace, file, **options)
    return str(raised.value)


@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize("name", CHANGES | OPTIMISED_CHANGES)
def test_a_change_fails_and_is_named(snapshots, tmp_path, name, bits):
    old, new, *words = (CHANGES | OPTIMISED_CHANGES)[name]
    flags = f"{bits} {'-O0' if name in CHANGES else '-O2'}"
    message = failure(run(tmp_path, PROGRAM.replace(old, new), flags), snapshots / flags)
    explanation, diff = message.split("\n--- ")
    assert all(word in explanation for word in words), message
    assert "\n@@ " in diff


def test_a_pointer_to_a_variable_that_moved_is_the_same_write(tmp_path):
    text = "int main(void) { int pad[N], x[1], *p; for (int i = 0; i < 99; i++) p = x; }"
    tracer.assert_snapshot(run(tmp_path, text, "-m32 -DN=1"), tmp_path / "a", update=True)
    message = failure(run(tmp_path, text, "-m32 -DN=9"), tmp_path / "a")
    assert "`int pad[1]` became `int pad[9]`" in message and "first write" not in message


def test_each_level_sees_only_its_own_changes(snapshots, tmp_path):
    file, unchanged = snapshots / "-m64 -O0", "parse(1); forward(2);"
    value = run(tmp_path, PROGRAM.replace("limit = 5", "limit = 6"))
    order = run(tmp_path, PROGRAM.replace(unchanged, "forward(2); parse(1);"))
    tracer.assert_snapshot(value, file, level="calls")
    tracer.assert_snapshot(order, file, level="layout")
    assert "`main` makes the same calls, but in another order" in failure(
        order, file, level="calls"
    )


def test_below_writes_a_local_may_be_renamed(snapshots, tmp_path):
    file, renamed = snapshots / "-m64 -O0", PROGRAM.replace("limit", "bound")
    trace = run(tmp_path, renamed)
    tracer.assert_snapshot(trace, file, level="layout")
    tracer.assert_snapshot(trace, file, level="calls")
    assert "new `volatile int bound`" in failure(trace, file)
    larger = failure(run(tmp_path, renamed.replace("[16]", "[256]")), file, level="layout")
    assert "bound" not in larger.split("\n--- ")[0] and "became `char word[256]`" in larger


@pytest.mark.parametrize("bits", BITS)
def test_the_peak_comes_first_and_then_the_largest_growth(tmp_path, bits):
    text = """int a(int n) { volatile char x[A]; return x[n] = 0; }
    int z(int n) { volatile char y[Z]; return y[n] = a(n); }
    int main(void) { return z(1); }"""
    sizes = "-DA=99 -DZ=8", "-DA=9 -DZ=2048"
    before, after = (run(tmp_path, text, f"{bits} -fno-pie -no-pie {each}") for each in sizes)
    tracer.assert_snapshot(before, tmp_path / "a", update=True)
    peak, grown, shrunk = failure(after, tmp_path / "a").split(":\n")[1].splitlines()[:3]
    was, now = (tracer.usage(trace).peak for trace in (before, after))
    assert f"grew by {now - was:,} bytes, from {was:,} to {now:,}" in peak
    assert "`z` grew" in grown and "`volatile char y[2048]`" in grown and "`a`" in shrunk


def test_a_snapshot_keeps_its_level(tmp_path):
    trace, file = run(tmp_path, PROGRAM), tmp_path / "a.stack"
    tracer.assert_snapshot(trace, file, level="layout", update=True)
    tracer.assert_snapshot(trace, file)
    tracer.assert_snapshot(trace, file, update=True)
    assert "has level layout, which is less than writes" in failure(trace, file, level="writes")


def test_another_compiler_is_said_first_and_is_no_failure_itself(snapshots, tmp_path):
    lines = (snapshots / "-m64 -O0").read_text().splitlines(keepends=True)
    lines[3] = "compiler  gcc (Elsewhere) 9.1.0\n"
    file = write_source(tmp_path, "".join(lines), "a.stack")
    tracer.assert_snapshot(run(tmp_path, PROGRAM), file)
    message = failure(run(tmp_path, PROGRAM.replace("= 5", "= 6")), file)
    assert message.startswith("The compiler differs: the snapshot is from gcc (Elsewhere) 9.1.0")


def test_one_write_in_a_million_is_found(tmp_path):
    text = "int main(void) { volatile int x; for (int i = 0; i < 1000000; i++) x = i + (i == AT); }"
    file = tmp_path / "a.stack"
    tracer.assert_snapshot(run(tmp_path, text, "-O1 -DAT=-1"), file, update=True)
    assert file.stat().st_size < 1000
    assert (
        "The first write that differs: `main` writes 543211 to `x`, "
        "in write 543,211 of 1,000,000 alone"
    ) in failure(run(tmp_path, text, "-O1 -DAT=543210"), file)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("-DN=900 -DAT=300", "other values to `sum`, first in writes 257 to 512 of 901"),
        ("-DN=950 -DAT=-1", "writes `sum` 951 times, not 901"),
        ("-DN=850 -DAT=-1", "writes `sum` 851 times, not 901"),
    ],
)
def test_a_change_that_spreads_is_bracketed(tmp_path, flags, words):
    text = "int main(void) { int sum = 0; for (int i = 0; i < N; i++) sum += 1 + (i == AT); }"
    tracer.assert_snapshot(run(tmp_path, text, "-DN=900 -DAT=-1"), tmp_path / "a", update=True)
    assert words in failure(run(tmp_path, text, flags), tmp_path / "a")


def test_recursion_folds_and_its_values_still_count(tmp_path):
    text = "int f(int n) { int m = n == AT; return n ? f(n - 1) : m; } int main(void) { f(50000); }"
    file = tmp_path / "a.stack"
    tracer.assert_snapshot(run(tmp_path, text, "-DAT=-1"), file, update=True)
    assert "      f  ×50,000  (see above)\n" in file.read_text()
    assert "write 30,001 of 50,001 alone" in failure(run(tmp_path, text, "-DAT=20000"), file)
