"""`[check]` of tracer.toml."""

import pytest

import tracer
from tests.support.programs import write_source
from tracer.errors import UsageError


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    library = write_source(root, "int scan(void) { int unset; return unset; }", "vendor/gc/scan.c")
    text = "int scan(void);\nint main(int n) { char a[4]; scan(); a[-n] = 0; }"
    return root, tracer.run(write_source(root, text), library, detail="steps")


def left_by(ignore, project, monkeypatch):
    root, trace = project
    write_source(root, f"[check]\nignore = {ignore}", "tracer.toml")
    monkeypatch.chdir(root / "vendor")
    return [finding.function for finding in tracer.check(trace)]


@pytest.mark.parametrize(
    ("ignore", "left"),
    [
        ("[]", ["scan", "main"]),
        ('"out-of-bounds"', ["scan"]),
        ('[{function = "sc*"}]', ["main"]),
        ('[{function = "scan", rule = "out-of-bounds"}]', ["scan", "main"]),
        ('[{file = "vendor/*", rule = ["dead-frame", "uninitialized-read"]}]', ["main"]),
        ('[{file = "scan.c"}, {file = "./program.c"}]', []),
        ('[{file = "can.c"}, {file = "scan.c", function = "main"}]', ["scan", "main"]),
    ],
)
def test_an_entry_drops_what_fits_all_its_keys(ignore, left, project, monkeypatch):
    assert left_by(ignore, project, monkeypatch) == left


@pytest.mark.parametrize("ignore", ["[{}]", "[{file = []}]", '["bounds"]', "[3]", "[{line = 3}]"])
def test_a_wrong_entry_is_refused(ignore, project, monkeypatch):
    with pytest.raises(UsageError, match=r"tracer\.toml"):
        left_by(ignore, project, monkeypatch)
