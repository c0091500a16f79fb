"""Bash itself runs the completion script."""

import subprocess

import pytest

from tests.support.programs import run_cli


@pytest.fixture(scope="module")
def script():
    return run_cli("completion", "bash").stdout.decode()


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("tracer doc", ["doctor"]),
        ("tracer run --deta", ["--detail"]),
        ("tracer run prog.c --detail st", ["steps"]),
        ("tracer frames pr", ["prog.c"]),
        ("tracer frames -m32 pr", ["prog.c"]),
        ("tracer run prog.c -m32 -o pr", ["prog.c"]),
    ],
)
def test_bash(script, tmp_path, line, offered):
    (tmp_path / "prog.c").touch()
    press_tab = f"""
        COMP_WORDS=({line}); COMP_CWORD={line.count(" ")}
        $(complete -p tracer | grep -o '_shtab[a-z_]*'); echo "${{COMPREPLY[@]}}" """
    output = subprocess.check_output(["bash"], input=script + press_tab, cwd=tmp_path, text=True)
    assert output.split() == offered


def test_zsh_accepts_its_script():
    subprocess.run(["zsh", "-n"], input=run_cli("completion", "zsh").stdout, check=True)
