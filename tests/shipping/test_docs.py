"""Runs each `$ command` in the docs' console blocks, and compares the output that is shown.

A line of `...` stands for any lines, and `...` within a line for any text. A page's commands run in
order in one scratch copy of the repository's root.
"""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import ROOT, SAMPLES

_BLOCK = re.compile(r"^```console\n(.*?)^```", re.M | re.S)
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)
_LINK = re.compile(r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)")
_HEADING = re.compile(r"^#+ (.*)", re.M)
_ELLIPSIS = re.compile(r"\.\.\.|…")


def examples(page):
    return [pair for block in _BLOCK.findall(page.read_text()) for pair in _COMMAND.findall(block)]


def matches(shown, output):
    pattern = "".join(
        r"(?:.*\n)*?"
        if _ELLIPSIS.fullmatch(line.strip())
        else ".*".join(map(re.escape, _ELLIPSIS.split(line.rstrip()))) + "\n"
        for line in shown.rstrip().splitlines()
    )
    lines = "".join(line.rstrip() + "\n" for line in output.rstrip().splitlines())
    return re.fullmatch(pattern, lines) is not None


def test_matching_is_strict_outside_ellipses():
    assert matches("a\n...\nd ... f\n", "a\nb\nc\nd e f\n")
    assert not matches("a\n...\nd\n", "a\nb\n")
    assert not matches("", "a\n")


ALL_PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [page for page in ALL_PAGES if examples(page)]


def leads_somewhere(page, name, anchor):
    target = page.parent / name if name else page
    if not anchor or not target.exists():
        return target.exists()
    headings = _HEADING.findall(target.read_text())
    return anchor in (re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)


def test_links_lead_somewhere():
    pages = [*ALL_PAGES, ROOT / "CHANGELOG.md"]
    links = [(page, *link) for page in pages for link in _LINK.findall(page.read_text())]
    assert links and [link for link in links if not leads_somewhere(*link)] == []


def test_the_index_lists_every_page():
    listed = {name for name, _ in _LINK.findall((ROOT / "docs/README.md").read_text())}
    assert {page.name for page in ALL_PAGES} - listed == {"README.md"}


def test_python_page(monkeypatch):
    monkeypatch.chdir(ROOT)
    failed, attempted = doctest.testfile("docs/python.md", module_relative=False)
    assert attempted and not failed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path):
    for directory in (SAMPLES, ROOT / "docs"):
        shutil.copytree(directory, tmp_path / directory.name)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    # The pages show what a reader sees. Under CI, pytest prints its summary lines uncut.
    env = {name: value for name, value in os.environ.items() if name not in ("CI", "BUILD_NUMBER")}
    for command, shown in examples(page):
        result = subprocess.run(
            ["bash", "-c", command],
            cwd=tmp_path,
            env=env | {"PATH": path, "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
        assert matches(shown, result.stdout), f"$ {command}\n{result.stdout}"
