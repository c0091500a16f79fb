"""Each unusable target gets one clear message on stderr, status 125, and leaves old files alone."""

import pytest

from tests.support.programs import SAMPLES, compile_files, run_cli


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bad")
    program = compile_files(directory / "add", [SAMPLES / "add.c"]).read_bytes()
    compile_files(directory / "unlinked", [SAMPLES / "add.c"], "-c")
    for name in ("good.jsonl", "good.parquet"):
        assert run_cli("run", "add", "-o", name, cwd=directory).returncode == 0
    jsonl, parquet = ((directory / f"good.{kind}").read_bytes() for kind in ("jsonl", "parquet"))
    files = {
        "broken.c": b"int main(void) { return missing; }\n",
        "truncated": program[:3000],
        "arm": program[:18] + b"\x28\0" + program[20:],
        "cut.jsonl": jsonl[: len(jsonl) // 2],
        "cut.parquet": parquet[: len(parquet) // 2],
        "holed.parquet": parquet[:200] + bytes(3000) + parquet[3200:],
        "newer.jsonl": jsonl.replace(b'"format":2', b'"format":99', 1),
    }
    assert files["newer.jsonl"] != jsonl
    for name, data in files.items():
        (directory / name).write_bytes(data)
    return directory


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("broken.c", ["broken.c:1:25: error:", "undeclared"]),
        ("absent.c", ["absent.c", "such file"]),
        ("absent", ["absent", "such file"]),
        ("truncated", ["truncated or damaged"]),
        ("arm", ["ARM", "x86"]),
        ("unlinked", ["unlinked", "object file"]),
        ("cut.jsonl", ["damaged"]),
        ("cut.parquet", ["damaged"]),
        ("holed.parquet", ["damaged"]),
        ("newer.jsonl", ["format 99", "up to 2"]),
    ],
)
def test_refusal(directory, tmp_path, target, words):
    output = tmp_path / "kept.jsonl"
    output.write_text("precious")
    result = run_cli("run", target, "-o", output, cwd=directory)
    message = result.stderr.decode()
    assert (result.returncode, result.stdout, message.count("tracer: ")) == (125, b"", 1)
    assert "internal error" not in message
    assert all(word in message for word in words), message
    assert output.read_text() == "precious"
