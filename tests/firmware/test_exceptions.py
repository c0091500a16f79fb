"""Cortex-M's vector table, and what the processor pushes before a handler."""

import pytest

from tests.support.machines import MACHINES, PROGRAMS
from tracer.binary.elf import load_image
from tracer.code.module import Code

SCRIPT = "-T", PROGRAMS / "board.ld", "-Wl,--entry=Reset_Handler"
GATES = "-Wl,--section-start=.gnu.sgstubs=0x08070000"


def table_of(directory, machine, source, *flags, link=()):
    path = MACHINES[machine].build_alone(
        directory / "program", [PROGRAMS / source], *flags, link=link
    )
    code = Code.of(load_image(path))
    return code.symbols, code.target.vector_table(code.symbols)


@pytest.mark.parametrize(
    ("machine", "flags", "frame"),
    [
        ("m0", (), 36),
        # Neither the table nor its section has a telling name.
        ("m4f", ('-DPLACE=".first"',), 108),
        ("m23", ("-mcmse",), 76),
        ("m33f", ("-mcmse",), 212),
        ("m33f", (), 108),
    ],
)
def test_handlers_and_frame(tmp_path, machine, flags, frame):
    symbols, table = table_of(tmp_path, machine, "board.c", *flags, link=(*SCRIPT, GATES))
    handlers = {each.exception: (each.address, each.priority) for each in table.handlers}
    assert handlers == {
        exception: (symbols.find(f"{name}Handler").start, priority)
        for exception, name, priority in [
            ("Reset", "Reset_", None),
            ("NMI", "Default_", -2),
            ("HardFault", "HardFault_", -1),
            ("SysTick", "SysTick_", None),
            ("IRQ0", "Default_", None),
            ("IRQ2", "UART_IRQ", None),
        ]
    }
    assert (table.address, table.initial_sp, table.frame.size) == (0x0800_0000, 0x2001_0000, frame)


def test_a_table_of_functions_is_no_vector_table(tmp_path):
    assert table_of(tmp_path, "m3", "shapes.c", "-Dsteps=vectors")[1] is None
