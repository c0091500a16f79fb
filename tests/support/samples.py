"""The programs in c_samples/: the flags each needs, and the builds that suit it."""

from dataclasses import dataclass
from itertools import product

from tests.support.programs import BITS, LEVELS, LINK_MODES, SAMPLES

SEGFAULT, ABORT = 139, 134


@dataclass(frozen=True)
class Sample:
    file: str
    flags: tuple[str, ...] = ()
    bits: tuple[str, ...] = BITS
    status: int = 0
    """The exit status of every build."""
    buggy: bool = False
    runs_natively: bool = True

    def __str__(self):
        return self.file + "".join(self.flags)

    @property
    def path(self):
        return SAMPLES / self.file

    @property
    def is_assembly(self):
        return self.path.suffix != ".c"

    def builds(self):
        """The full flags of every bitness, level and link mode that suits the sample."""
        levels = LEVELS[:1] if self.is_assembly else LEVELS
        return [(*choice, *self.flags) for choice in product(self.bits, levels, LINK_MODES)]


_I386 = ("-m32",)

ALL_SAMPLES = (
    Sample("add.c"),
    Sample("multiply_add.c"),
    Sample("nested_calls.c"),
    Sample("push_pop.S"),
    Sample("sum_printf.c"),
    Sample("outgoing_args.c", ("-maccumulate-outgoing-args",)),
    Sample("bare_start.c", ("-nostdlib",)),
    # Natively, main would have nothing to return to.
    Sample("bare_main.c", ("-nostdlib",), runs_natively=False),
    Sample("argument_order.c"),
    Sample("msvc_debug.s", bits=_I386),
    Sample("conventions.c"),
    Sample("saved_registers.S"),
    Sample("omit_frame_pointer.c", ("-fomit-frame-pointer",)),
    Sample("missing_pop.s", bits=_I386, status=SEGFAULT, buggy=True),
    Sample("leaked_arguments.s", bits=_I386, buggy=True),
    Sample("wild_write.s", bits=_I386, status=42, buggy=True),
    Sample("runaway_recursion.c", status=SEGFAULT, buggy=True),
    Sample("huge_array.c", status=SEGFAULT, buggy=True),
    Sample("threads.c", ("-pthread",)),
    Sample("factorial.c"),
    Sample("struct_by_value.c"),
    Sample("varargs.c"),
    Sample("alloca.c"),
    Sample("tail_call.c"),
    Sample("longjmp.c"),
    Sample("signal.c"),
    Sample("buffer_overrun.c", ("-fno-stack-protector",), status=SEGFAULT, buggy=True),
    Sample("buffer_overrun.c", ("-fstack-protector-all",), status=ABORT, buggy=True),
)
