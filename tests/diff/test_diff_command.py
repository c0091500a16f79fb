"""`tracer diff`, as a user types it."""

import json
import shutil
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import tracer
from tests.support.programs import SAMPLES, run_cli, write_source

ADD, FATES = SAMPLES / "add.c", Path(__file__).with_name("fates.c")


def report(*words, **options):
    result = run_cli("diff", *words, "--json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_json_has_the_documented_shape():
    functions = {function["name"]: function for function in report(FATES, "-m32")["functions"]}
    frames = json.loads(run_cli("frames", FATES, "-m32", "-O1", "--json").stdout)["functions"]
    for layout in frames:
        assert functions[layout["name"]]["right"].items() >= layout.items()
    assert (functions["add"]["status"], functions["add"]["right"]) == ("not_called", None)
    result = functions["add"]["variables"][2]
    assert result.items() >= {"name": "result", "left": "stack", "right": "register"}.items()


def test_text_fits_80_columns_and_offers_to_keep_calls():
    text = run_cli("diff", FATES, "--right", "-O2").stdout.decode()
    assert max(map(len, text.splitlines())) <= 80
    assert "--keep-calls" in text
    assert "--keep-calls" not in run_cli("diff", FATES, "--keep-calls").stdout.decode()


def test_stored_traces_serve_alone(tmp_path):
    source = Path(shutil.copy(FATES, tmp_path))
    live = report(source)
    tracer.run(source, flags="-O0", output=tmp_path / "a.parquet")
    tracer.run(source, flags="-O1", output=tmp_path / "b.jsonl")
    assert report("a.parquet", "--against", source, "-O1", cwd=tmp_path) == live
    source.unlink()
    assert report("a.parquet", "--against", "b.jsonl", cwd=tmp_path) == live
    assert report("a.parquet", "b.jsonl", cwd=tmp_path) == live
    tracer.run(ADD, detail="frames", output=tmp_path / "thin.parquet")
    assert run_cli("diff", "a.parquet", "thin.parquet", cwd=tmp_path).returncode == 125
    assert run_cli("diff", "a.parquet", cwd=tmp_path).returncode == 2


def test_both_runs_read_the_same_input(tmp_path):
    text = "#include <stdio.h>\nint main(void) { int c; while ((c = getchar()) > 0) putchar(c); }"
    found = report(write_source(tmp_path, text), stdin=b"some input\n")
    assert not found["outputs_differ"]


def test_each_side_may_have_several_files(tmp_path):
    write_source(tmp_path, "int f(void) { return 0; }", "f.c")
    for name, size in ("old.c", 8), ("new.c", 80):
        write_source(tmp_path, f"int f(); int main() {{ char a[{size}]; return f(a); }}", name)
    found = report("old.c", "f.c", "--against", "new.c", "f.c", cwd=tmp_path)
    assert [(f["name"], f["status"]) for f in found["functions"]] == [
        ("main", "changed"),
        ("f", "same"),
    ]
    assert (found["left"]["label"], found["right"]["label"]) == ("old.c", "new.c")
    assert b"--against" in run_cli("diff", "old.c", "new.c", "f.c", cwd=tmp_path).stderr


def test_a_shared_level_is_compared_with_O0():
    found = report(ADD, "-O2", "--function", "add")
    assert (found["left"]["label"], found["right"]["label"]) == ("-O0", "-O2")
    assert [function["name"] for function in found["functions"]] == ["add"]


def test_the_programs_text_stays_text(tmp_path):
    text = r"""
        #include <stdio.h>
        void f(char **a_, int (*_b)[2]) __asm__("\"<b>*x*|[y](z)\"");
        void f(char **a_, int (*_b)[2]) {}
        int main(void) { f(0, 0); printf("\033[2J`<script>\xff %d\n", (int)sizeof(long)); }"""
    words = "diff", write_source(tmp_path, text), "--left=-m32", "--right=-m64"
    assert b"\x1b" not in run_cli(*words).stdout
    markdown = run_cli(*words, "--markdown").stdout.decode()
    html = MarkdownIt("commonmark").enable("table").render(markdown)
    assert "<th>&lt;b&gt;*x*|[y](z)</th>" in html
    assert "<td>char **a_</td>" in html
    assert "<td>int (*_b)[2]</td>" in html
    assert r"<code>\x1b[2J\x60&lt;script&gt;\xff 4\n</code>" in html


def test_the_name_of_the_file_chooses_its_form(tmp_path):
    for name in "report.json", "report.md", "report.html":
        result = run_cli("diff", ADD, "-o", tmp_path / name)
        assert (result.returncode, result.stdout) == (0, b""), result.stderr
    assert json.loads((tmp_path / "report.json").read_text()) == tracer.diff(ADD).to_json()
    assert (tmp_path / "report.md").read_text() == tracer.diff(ADD)._repr_markdown_() + "\n"
    assert (tmp_path / "report.html").read_text().lower().startswith("<!doctype html")


def test_a_limit_gives_124_after_the_report():
    result = run_cli("diff", SAMPLES / "runaway_recursion.c", "--max-steps", 400_000)
    assert result.returncode == 124
    assert b"cut short" in result.stdout


@pytest.mark.parametrize(
    "words",
    [
        ("--left", "-O1 'open"),
        ("--right", "-O1 extra.c"),
        ("--json", "--markdown"),
        ("-o", "report.pdf"),
        ("--function", "missing"),
    ],
)
def test_bad_usage_gives_2(words, tmp_path):
    result = run_cli("diff", ADD, *words, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, b"")
