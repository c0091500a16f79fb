"""What `tracer check` prints, and the `check` rows of c_samples/."""

import json

import pytest

import tracer
from tests.support.bugs import DIRECTORY
from tests.support.programs import SAMPLES, compile_text, run_cli, write_source
from tracer.errors import TracerError, UsageError
from tracer.render.findings import draw_findings

OVERRUN = "c_samples/buffer_overrun.c"


def check(path, flags="", ignore=(), **options):
    return tracer.check(tracer.run(path, flags=flags, detail="steps", **options), ignore=ignore)


@pytest.mark.parametrize(
    ("file", "rule", "function", "instruction"),
    [
        ("missing_pop.s", "unbalanced-return", "forgetful", "ret"),
        ("leaked_arguments.s", "stack-leak", "main", "call"),
        ("wild_write.s", "outside-frame", "careless", "mov"),
    ],
)
def test_the_three_assembly_errors(file, rule, function, instruction, tmp_path):
    (finding,) = check(SAMPLES / file, "-m32")
    assert (finding.rule, finding.function) == (rule, function)
    assert finding.instruction.startswith(instruction)
    lines = (SAMPLES / file).read_text().splitlines()
    guilty = lines[finding.line - 1]
    assert guilty.split()[0].startswith(instruction) and "#" in guilty
    lines[finding.line - 1] = {
        "ret": "pop %ebp; ret",
        "call": "call add; add $16, %esp",
        "mov": "nop",
    }[instruction]
    assert check(write_source(tmp_path, "\n".join(lines) + "\n", file), "-m32") == []


@pytest.mark.parametrize("bits", ["-m32", "-m64"])
def test_overflows_name_the_recursion_or_the_array(bits):
    (recursion,) = check(SAMPLES / "runaway_recursion.c", bits, stack_size=1 << 18)
    repeated, outer = recursion.calls
    assert recursion.rule == "stack-overflow" and recursion.line == 13
    assert repeated.frames[0].function == "count_down" and repeated.times > 1000
    assert outer.frames[0].function == "main"
    (array,) = check(SAMPLES / "huge_array.c", bits)
    assert (array.rule, array.variable) == ("stack-overflow", "volatile int samples[4194304]")


@pytest.mark.parametrize("flags", ["-m32", "-m64 -static", "-m64 -fstack-protector-all"])
def test_an_overrun_is_reported_at_the_write(flags):
    findings = check(SAMPLES / "buffer_overrun.c", flags)
    assert {(finding.function, finding.line) for finding in findings} == {("greet", 12)}
    smash = next(f for f in findings if f.rule == "return-address-overwritten")
    assert smash.new.to_bytes(8, "little").startswith(b"A") and smash.old != smash.new
    assert [cycle.frames[0].function for cycle in smash.calls] == ["strcpy", "greet", "main"]
    assert [row.holds for row in smash.picture.rows if row.mark] == ["return address"]


def test_a_stale_value_names_its_owner():
    (finding,) = check(DIRECTORY / "uninitialized-read/stale_secret.c")
    assert finding.old == 1234
    assert "`volatile int secret` of login" in finding.notes[0].text


def test_repeats_fold_and_the_victim_is_named(tmp_path):
    source = """int main(void) {
        struct { char name[4]; char role[4]; } user;
        for (int i = 0; i < 7; i++)
            user.name[i] = 'x';
    }"""
    (finding,) = check(write_source(tmp_path, source))
    assert (finding.count, finding.variable, finding.new) == (3, "char user.role[0]", ord("x"))


def test_text_starts_with_file_and_line():
    result = run_cli("check", OVERRUN)
    assert result.returncode == 1
    assert result.stdout.startswith(f"{OVERRUN}:12: error: strcpy writes past the end".encode())
    assert run_cli("check", "c_samples/sum_printf.c").stdout.startswith(b"No stack bugs")


def test_json_and_sarif_agree(tmp_path):
    write_source(tmp_path, (SAMPLES / "buffer_overrun.c").read_text(), "a b.c")
    findings = json.loads(run_cli("check", "a b.c", "--json", cwd=tmp_path).stdout)["findings"]
    (run,) = json.loads(run_cli("check", "a b.c", "--sarif", cwd=tmp_path).stdout)["runs"]
    assert {(f["function"], f["file"], f["line"]) for f in findings} == {("greet", "a b.c", 12)}
    for finding, result in zip(findings, run["results"], strict=True):
        rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
        assert finding["rule"] == result["ruleId"] == rule["id"]
        where = result["locations"][0]["physicalLocation"]
        assert where == {"artifactLocation": {"uri": "a%20b.c"}, "region": {"startLine": 12}}


def test_rules_are_switched_off_by_name():
    options = "-m32", "--ignore", "outside-frame", "--expect-status", "42"
    assert run_cli("check", "c_samples/wild_write.s", *options).returncode == 0
    left = check(SAMPLES / "buffer_overrun.c", ignore=["out-of-bounds,saved-register-overwritten"])
    assert [finding.rule for finding in left] == ["return-address-overwritten"]
    with pytest.raises(UsageError, match="no rule 'bounds'"):
        check(SAMPLES / "add.c", ignore=["bounds"])


@pytest.mark.parametrize(
    ("body", "status"),
    [("return 0;", 0), ("return 3;", 1), ("__builtin_trap();", 1), ("for (;;);", 124)],
)
def test_only_a_finished_run_passes(body, status, tmp_path):
    source = write_source(tmp_path, f"int main(void) {{ {body} }}")
    result = run_cli("check", source, "--json", "--max-steps", "200000")
    assert (result.returncode, json.loads(result.stdout)["findings"]) == (status, [])


def test_a_stored_trace_needs_steps(tmp_path):
    stored = tracer.run(SAMPLES / "buffer_overrun.c", detail="steps", output=tmp_path / "t.parquet")
    live = check(SAMPLES / "buffer_overrun.c")
    assert [(f.rule, f.step) for f in tracer.check(stored)] == [(f.rule, f.step) for f in live]
    with pytest.raises(TracerError, match="--detail steps"):
        tracer.check(tracer.run(SAMPLES / "add.c"))


def test_without_debug_information_slots_are_still_guarded(tmp_path):
    program = compile_text(tmp_path, (SAMPLES / "buffer_overrun.c").read_text(), "-g0")
    result = run_cli("check", program)
    assert b"greet: error: strcpy overwrites the return address" in result.stdout
    assert b"no debug information" in result.stderr


def test_run_names_the_bug_behind_a_crash():
    result = run_cli("run", OVERRUN)
    assert result.returncode == 139
    assert f"{OVERRUN}:12: return-address-overwritten".encode() in result.stderr


def test_source_text_stays_text(tmp_path):
    source = write_source(tmp_path, "int main(void) {\n int x; return x; /* \x1b[2J */ }")
    text = "\n".join(draw_findings(check(source)))
    assert "\\x1b[2J" in text and "\x1b" not in text


def test_findings_fit_80_columns(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "a_rather_long_name_for_a_buffer_and_then_some_more"
    text = f"""void the_function_with_the_overrun(int n) {{ char {name}[40];
        while (n--) {name}[n] = 'x'; }}
    int main(void) {{ the_function_with_the_overrun(90); }}"""
    write_source(tmp_path, text)
    findings = tracer.check("program.c", max_steps=200_000)
    lines = draw_findings(findings)
    assert findings and max(map(len, lines)) <= 80
    assert findings[0].message in " ".join(" ".join(lines).split())


def test_a_crash_with_no_finding_has_its_place_and_last_words(tmp_path):
    text = """#include <stdio.h>
    void poke(int *p) { fputs("about to poke\\n", stderr);
        *p = 1; }
    int main(void) { int unset; int sum = unset + 1;
        poke(0); return sum; }"""
    write_source(tmp_path, text)
    stderr = run_cli("check", "program.c", cwd=tmp_path).stderr.decode()
    assert stderr.startswith("program.c:3: the program crashed here")
    assert "from main (program.c:5)" in stderr and "  about to poke" in stderr
    report = json.loads(run_cli("check", "program.c", "--json", cwd=tmp_path).stdout)
    assert (report["crash"]["function"], report["crash"]["line"]) == ("poke", 3)
    assert [finding["rule"] for finding in report["findings"]] == ["uninitialized-read"]


def test_the_compilers_warnings_are_shown(tmp_path):
    text = """#include <stdio.h>
    int larger(int a, int b) { if (a > b) return a; }
    int main(void) { larger(2, 1); printf("%d", 1L); }"""
    result = run_cli("check", write_source(tmp_path, text))
    assert result.returncode == 0
    assert b"[-Wreturn-type]" in result.stderr and b"[-Wformat=]" in result.stderr


def test_a_constant_subscript_into_padding_needs_no_source(tmp_path):
    text = "int main(void) { int cells[4] = {0}, other = 0; cells[4] = 7; return other + *cells; }"
    program = compile_text(tmp_path, text)
    (tmp_path / "program.c").unlink()
    (finding,) = tracer.check(program)
    assert finding.message == "main writes past the end of `int cells[4]`"
