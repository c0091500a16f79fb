"""The guest's terminal, against a native run on a real pseudo-terminal."""

import os
import subprocess
import termios

import pytest

from tests.support.programs import BITS, TRACER, compile_text

SETTINGS = r"""
#include <asm/termbits.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

static struct termios2 now;

static void show(void) {
    int result = ioctl(0, TCGETS2, &now);
    printf("%d %x %x %x %x %d %d\n", result, now.c_iflag, now.c_oflag, now.c_cflag, now.c_lflag,
           now.c_ispeed, now.c_ospeed);
}

int main(void) {
    char key = 0;
    struct winsize window = {30, 100};
    show();
    now.c_cflag = BOTHER | CS7 | PARENB, now.c_ospeed = 12345;
    ioctl(0, TCSETSW2, &now), show();
    now.c_cflag = B9600 | CS8 | CREAD, now.c_lflag &= ~(ICANON | ECHO);
    now.c_cc[VMIN] = 0, now.c_cc[VTIME] = 1;
    ioctl(0, TCSETS, &now), show();
    ioctl(0, TIOCSWINSZ, &window), window.ws_col = 0, ioctl(0, TIOCGWINSZ, &window);
    printf("%d columns, %d bytes in time\n", window.ws_col, (int)read(0, &key, 1));
    now.c_cc[VMIN] = 1;
    ioctl(0, TCSETSF2, &now);
    puts("press a key"), fflush(stdout);
    read(0, &key, 1);
    printf("got %c\n", key);
}
"""


def converse(*command):
    """What a command prints, what its terminal echoes, and whether it leaves that as it was."""
    keyboard, terminal = os.openpty()
    before, lines = termios.tcgetattr(terminal), []
    limited = ["timeout", "--foreground", "60", *command]
    with subprocess.Popen(limited, stdin=terminal, stdout=subprocess.PIPE) as process:
        for line in process.stdout:
            lines.append(line)
            if line == b"press a key\n":
                os.write(keyboard, b"k")
    is_restored = termios.tcgetattr(terminal) == before
    os.write(terminal, b"$")
    echoed = os.read(keyboard, 100)
    os.close(keyboard)
    os.close(terminal)
    return lines, echoed, is_restored


@pytest.mark.parametrize("bits", BITS)
def test_settings_take_effect_and_are_undone(bits, tmp_path):
    program = compile_text(tmp_path, SETTINGS, bits, "-w")
    lines, echoed, _ = converse(program)
    assert (lines[-1], echoed) == (b"got k\n", b"$")
    traced = converse(TRACER, "run", program, "--tty", "-o", tmp_path / "t.parquet")
    assert traced == (lines, echoed, True)
