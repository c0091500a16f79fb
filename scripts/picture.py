"""Takes the README's pictures: `make picture`, or `python -m scripts.picture NAME...`."""

import html
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.support.browser import chromium, opened
from tests.support.programs import ROOT, SAMPLES

_TERMINAL = """<!doctype html><meta charset="utf-8"><style>
main { width: fit-content; padding: 1em 1.4em; white-space: pre; border-radius: 8px;
  font: 15px/1.4 "DejaVu Sans Mono"; color: #dde3ea; background: #1b222c }
.c1 { font-weight: bold; color: #fff } .c2 { color: #93a0b0 }
.c31 { color: #ff8078 } .c32 { color: #74d68a } .c33 { color: #efc964 }
.c34 { color: #7fb5ff } .c35 { color: #dba0f5 } .c36 { color: #68d4de }
</style><main>"""

_GROW_A_FRAME = """
tests() { make -sB -f plain.mk check WRAPPER='tracer exec'; }
tests
tracer report --baseline stack.baseline --update
sed -i 's/^{$/{ char scratch[512]; scratch[0] = 0;/' sum.c
rm -r .tracer
tests
"""


def page(browser, directory):
    _shell(f"tracer view {ROOT}/docs/examples/list.c -o page.html", directory)
    # To the third `malloc`'s return, and then to the write that links the node.
    _photograph(browser, directory / "page.html", "c" * 11 + "www", "docs/page.png")


def diff(browser, directory):
    _shell(f"tracer diff {SAMPLES}/add.c -m32 -o page.html", directory)
    _photograph(browser, directory / "page.html", ["ArrowRight"] * 3, "docs/images/diff.png")


def report(browser, directory):
    shutil.copytree(ROOT / "docs/suite", directory, dirs_exist_ok=True)
    _shell(_GROW_A_FRAME, directory)
    command = "tracer report --baseline stack.baseline"
    text = html.escape(f"\x1b[1m$ {command}\x1b[0m\n{_on_terminal(command, directory)}")
    text = re.sub(r"\x1b\[(\d+)m", r'<span class="c\1">', text.replace("\x1b[0m", "</span>"))
    (path := directory / "page.html").write_text(_TERMINAL + text.rstrip())
    with opened(browser, path, device_scale_factor=1.5) as tab:
        tab.locator("main").screenshot(path=ROOT / "docs/images/report.png", omit_background=True)


def _photograph(browser, path, keys, name):
    with opened(browser, path, device_scale_factor=1.5) as tab:
        for key in keys:
            tab.keyboard.press(key)
        tab.screenshot(path=ROOT / name)


def _shell(script, directory):
    subprocess.run(["sh", "-ec", script], cwd=directory, stdout=subprocess.DEVNULL, check=True)


def _on_terminal(command, directory):
    """What a command prints on a terminal, with its colours."""
    screen, device = os.openpty()
    with subprocess.Popen(command.split(), cwd=directory, stdout=device):
        os.close(device)
        output = b""
        # Linux ends a terminal's output with EIO.
        with suppress(OSError):
            while more := os.read(screen, 4096):
                output += more
    os.close(screen)
    return output.decode()


def main():
    pictures = {draw.__name__: draw for draw in (page, diff, report)}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ.update(PATH=path, TERM="xterm", NO_COLOR="")
    with chromium() as browser:
        for name in sys.argv[1:] or pictures:
            with tempfile.TemporaryDirectory() as directory:
                pictures[name](browser, Path(directory))


if __name__ == "__main__":
    main()
