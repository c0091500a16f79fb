"""The rules of each x86 convention: from the types of a prototype to places."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from tracer.arch import I386, X86_64, Arch
from tracer.binary.dwarf.types import Type
from tracer.targets import placing
from tracer.targets.conventions import Convention, Place, Prototype, Signature
from tracer.targets.placing import Placer, in_words, round_up
from tracer.targets.x86 import classes

MS_HOME_BYTES = 32
_VECTORS = tuple(f"xmm{number}" for number in range(16))
_SYSV_INTEGERS = ("rdi", "rsi", "rdx", "rcx", "r8", "r9")


@dataclass(frozen=True, eq=False)
class Rules(Convention):
    callee_pops: bool = False
    small_structs_in_registers: bool = False
    """-freg-struct-return."""
    holes: classes.Holes = "unexplained"

    def apply(self, prototype: Prototype) -> Signature:
        placer = {"sysv64": _SystemV, "ms64": _Microsoft}.get(self.name, _I386)
        return placer(self, prototype).signature()


_SYSV = Rules(
    "sysv64",
    X86_64.callee_saved,
    _SYSV_INTEGERS,
    _VECTORS[:8],
    # AMD64 ABI 3.5.7.
    vector_count="rax",
    save_area={name: 8 * n for n, name in enumerate(_SYSV_INTEGERS)}
    | {name: 48 + 16 * n for n, name in enumerate(_VECTORS[:8])},
    static_chain="r10",
    standard=True,
)
_MS = Rules(
    "ms64",
    (*X86_64.callee_saved, "rdi", "rsi", *_VECTORS[6:]),
    ("rcx", "rdx", "r8", "r9"),
    _VECTORS[:4],
    home_bytes=MS_HOME_BYTES,
    by_position=True,
)
_X86_64_RULES = (_SYSV, replace(_SYSV, holes="all"), replace(_SYSV, holes="none"), _MS)

_CDECL = Rules("cdecl", I386.callee_saved, static_chain="ecx", standard=True)
_I386_RULES = (
    _CDECL,
    replace(_CDECL, vectors=_VECTORS[:3]),
    replace(_CDECL, small_structs_in_registers=True),
    replace(_CDECL, name="stdcall", callee_pops=True),
    Rules("fastcall", I386.callee_saved, ("ecx", "edx"), callee_pops=True),
    Rules("thiscall", I386.callee_saved, ("ecx",), callee_pops=True),
    *(
        Rules("regparm", I386.callee_saved, ("eax", "edx", "ecx")[:count], callee_pops=pops)
        for pops in (False, True)
        for count in (3, 2, 1)
    ),
)


def conventions_of(arch: Arch) -> Sequence[Convention]:
    return _X86_64_RULES if arch.word == 8 else _I386_RULES


class _Placer(Placer):
    word = 8
    accumulator = "rax"
    rules: Rules


class _SystemV(_Placer):
    """AMD64 ABI 3.2.3."""

    def argument(self, type: Type) -> tuple[Place, ...]:
        kinds = classes.classify(type, self.rules.holes)
        integers, vectors = kinds.count("integer"), kinds.count("sse")
        too_many = integers > len(self.integers) or vectors > len(self.vectors)
        if too_many or "memory" in kinds or "x87" in kinds:
            return self.push(type.size, placing.alignment(type))
        return tuple(_eightbytes(type, kinds, self.integers, self.vectors))

    def result(self, type: Type) -> tuple[Place, ...] | None:
        if classes.is_x87(type) and type.size == 32:
            return Place("st0", size=16), Place("st1", start=16, size=16)
        kinds = classes.classify(type, self.rules.holes)
        if "x87" in kinds:
            return (Place("st0", size=16),)
        if "memory" in kinds:
            return None
        return tuple(_eightbytes(type, kinds, ["rax", "rdx"], ["xmm0", "xmm1"]))


def _eightbytes(
    type: Type, kinds: list[classes.Class], integers: list[str], vectors: list[str]
) -> Iterator[Place]:
    width = 16 if "sseup" in kinds else 8
    for index, kind in enumerate(kinds):
        if kind in ("integer", "sse"):
            register = (integers if kind == "integer" else vectors).pop(0)
            yield Place(register, start=8 * index, size=min(type.size - 8 * index, width))


class _Microsoft(_Placer):
    """Each argument has an 8-byte position; the first four travel in registers."""

    def signature(self) -> Signature:
        signature = super().signature()
        return replace(signature, stack_bytes=max(signature.stack_bytes, MS_HOME_BYTES))

    def by_address(self, type: Type) -> bool:
        return type.plain.by_reference or type.size not in (1, 2, 4, 8)

    def argument(self, type: Type) -> tuple[Place, ...]:
        position, home = self.stack // 8, self.push(type.size)
        registers = self.vectors if type.plain.encoding == "float" else self.integers
        return (Place(registers[position], size=type.size),) if position < 4 else home

    def result(self, type: Type) -> tuple[Place, ...] | None:
        plain = type.plain
        if plain.size == 16 and (plain.vector or plain.encoding in ("signed", "unsigned")):
            return (Place("xmm0", size=16),)
        if self.by_address(type):
            return None
        return (Place("xmm0" if plain.encoding == "float" else "rax", size=type.size),)


class _I386(_Placer):
    """i386 ABI 2.2.3, and gcc's attributes that move the first arguments to registers."""

    word = 4
    accumulator = "eax"

    def __init__(self, rules: Rules, prototype: Prototype) -> None:
        super().__init__(rules, prototype)
        if prototype.variadic:
            self.integers, self.vectors = [], []

    def argument(self, type: Type) -> tuple[Place, ...]:
        if type.plain.vector and type.size == 16 and self.vectors:
            return (Place(self.vectors.pop(0), size=16),)
        if not _is_like_float(type):
            # Registers are used up even by a value that then goes on the stack.
            words = round_up(type.size, 4) // 4
            taken, self.integers = self.integers[:words], self.integers[words:]
            suits = self.rules.name == "regparm" or (words == 1 and not type.aggregate)
            if suits and len(taken) == words:
                return in_words(taken, type.size, 4)
        return self.push(type.size, placing.alignment(type) if _needs_sse_alignment(type) else 4)

    def result(self, type: Type) -> tuple[Place, ...] | None:
        plain = type.plain
        if plain.vector and plain.size == 16 and self.rules.vectors:
            return (Place("xmm0", size=16),)
        if plain.encoding == "float" and plain.size == 2:
            return (Place("xmm0", size=2),)
        if placing.is_record(plain) and not (
            self.rules.small_structs_in_registers and plain.size in (1, 2, 4, 8)
        ):
            return None
        if _is_like_float(plain) and _sole_scalar(plain).encoding == "float" and plain.size < 16:
            return (Place("st0", size=plain.size),)
        fits = plain.size <= (4 if plain.vector else 8)
        return in_words(["eax", "edx"], plain.size, 4) if fits else None

    def pops(self, hidden: Place | None) -> int:
        if self.rules.callee_pops and not self.prototype.variadic:
            return self.stack
        return 4 if hidden and not hidden.register and not self.rules.integers else 0


def _sole_scalar(type: Type) -> Type:
    """gcc gives a struct that holds one scalar the machine mode of that scalar."""
    found = [scalar for _, scalar, _ in islice(placing.scalars(type), 2)]
    wraps = len(found) == 1 and found[0].size == type.size and type.plain.kind != "union"
    return found[0].plain if wraps else type.plain


def _is_like_float(type: Type) -> bool:
    scalar = _sole_scalar(type)
    return scalar.encoding in ("float", "decimal", "complex") or scalar.vector


def _needs_sse_alignment(type: Type) -> bool:
    return type.size % 16 == 0 and any(
        scalar.size >= 16 and not classes.is_x87(scalar) and placing.alignment(scalar) >= 16
        for _, scalar, _ in placing.scalars(type)
    )
