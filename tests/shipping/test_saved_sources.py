"""A source file gives the same report however it was saved or named."""

import codecs

import pytest

from tests.support.programs import run_cli

TEXT = """\
#include <stdio.h>
/* Größe */
int add(int x, int y)
{
    int result = x + y;
    return result;
}
int main(void) { printf("%d\\n", add(3, 5)); return 0; }
"""
CLEAN = TEXT.encode()


def listing(directory, name, data):
    path = directory / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    result = run_cli("run", name, cwd=directory)
    assert (result.returncode, result.stderr) == (0, b"")
    # The last line counts steps, and the loader takes longer over a longer name.
    return result.stdout.decode().replace(path.name, "FILE").rpartition("after")[0].split()


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    words = listing(tmp_path_factory.mktemp("clean"), "clean.c", CLEAN)
    assert "add(x=3, y=5)" in " ".join(words)
    return words


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("clean.c", CLEAN.replace(b"\n", b"\r\n")),
        ("clean.c", CLEAN.replace(b"\n", b"\r")),
        ("clean.c", codecs.BOM_UTF8 + CLEAN),
        ("clean.c", TEXT.encode("latin-1")),
        ("my files/c e n.c", CLEAN),
        ("-lean.c", CLEAN),
        ("größe.c", CLEAN),
    ],
    ids=["crlf", "cr", "bom", "latin-1", "spaces", "dash", "umlaut"],
)
def test_c(tmp_path, expected, name, data):
    assert listing(tmp_path, name, data) == expected


@pytest.mark.parametrize("name", ["clean.C", "clean.cpp"])
def test_cxx(tmp_path, name):
    source = b"#include <vector>\n" + CLEAN.replace(b"x + y", b"x + std::vector<int>(y).size()")
    assert "add(x=3, y=5)" in " ".join(listing(tmp_path, name, source))
