"""What calling conventions share: the order of their work, and their questions about types."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tracer.binary.dwarf.types import VOID, Type
from tracer.targets.conventions import DOUBLE, Argument, Convention, Place, Prototype, Signature


class Placer:
    """Hands out registers and stack bytes from left to right."""

    word: int
    accumulator = ""
    """The register in which a function gives back the address of a result in memory, if it must."""

    def __init__(self, rules: Convention, prototype: Prototype) -> None:
        self.rules, self.prototype = rules, prototype
        self.integers, self.vectors = list(rules.integers), list(rules.vectors)
        self.stack = 0
        self.pointer = Type("pointer", "*", self.word, VOID)

    def signature(self) -> Signature:
        returns, result, hidden = self.prototype.returns, None, None
        if returns.plain.kind != "void":
            places = None if returns.plain.by_reference else self.result(returns)
            if places is None:
                (hidden,) = self.argument(self.pointer)
                address = (Place(self.accumulator, size=self.word),) if self.accumulator else ()
                result = Argument("", returns, address, indirect=True)
            else:
                result = Argument("", returns, places)
        arguments = tuple(map(self._placed, self.prototype.parameters))
        return Signature(
            rules=self.rules,
            candidates=(self.rules.name,),
            pops=self.pops(hidden),
            arguments=arguments,
            result=result,
            hidden=hidden,
            stack_bytes=self.stack,
            variadic=self.prototype.variadic,
        )

    def argument(self, type: Type) -> tuple[Place, ...]:
        raise NotImplementedError

    def result(self, type: Type) -> tuple[Place, ...] | None:
        """None for a result that goes through memory."""
        raise NotImplementedError

    def by_address(self, type: Type) -> bool:
        return type.plain.by_reference

    def pops(self, hidden: Place | None) -> int:
        return 0

    def push(self, size: int, alignment: int = 1) -> tuple[Place, ...]:
        offset = round_up(self.stack, alignment)
        self.stack = offset + round_up(size, self.word)
        return (Place(offset=offset, size=size),) if size else ()

    def spread(self, size: int, alignment: int) -> tuple[Place, ...]:
        """A word in each register that is left, and the rest on the stack."""
        places = in_words(self.integers, size, self.word)
        del self.integers[: len(places)]
        start = min(len(places) * self.word, size)
        rest = self.push(size - start, 1 if places else alignment) if start < size else ()
        return (*places, *(replace(place, start=start) for place in rest))

    def _placed(self, parameter: Argument) -> Argument:
        type = DOUBLE if parameter.promoted else parameter.type or self.pointer
        indirect = self.by_address(type)
        places = self.argument(self.pointer if indirect else type)
        return replace(parameter, places=places, indirect=indirect)


def in_words(registers: Sequence[str], size: int, word: int) -> tuple[Place, ...]:
    """As much of a value as the registers hold."""
    pairs = zip(registers, range(0, size, word), strict=False)
    return tuple(Place(name, 0, start, min(word, size - start)) for name, start in pairs)


def is_complex_integer(type: Type) -> bool:
    plain = type.plain
    floating = any(word in plain.name.lower() for word in ("float", "double"))
    return plain.encoding == "complex" and plain.name != "complex" and not floating


def is_floating(type: Type) -> bool:
    return type.plain.encoding in ("float", "decimal", "complex") and not is_complex_integer(type)


def is_record(type: Type) -> bool:
    return type.aggregate and not type.plain.vector


def alignment(type: Type) -> int:
    """A type's natural alignment. A typedef's own does not count in a call."""
    plain = type.plain
    if not is_record(plain):
        return max(plain.size // 2 if plain.encoding == "complex" else plain.size, 1)
    if plain.kind == "array":
        return alignment(plain.inner)
    members = [(member.offset, alignment(member.type)) for member in plain.members]
    natural = max((needed for _, needed in members), default=1)
    packed = plain.size % natural or any(
        member.offset % needed
        for member, (_, needed) in zip(plain.members, members, strict=True)
        if not member.bit_size
    )
    return max(plain.declared_alignment, 1 if packed else natural)


def scalars(type: Type, offset: int = 0) -> Iterator[tuple[int, Type, int]]:
    """The offset, type and bit-field bytes (0 for no bit-field) of each scalar within a type."""
    plain = type.plain
    if not is_record(plain):
        yield offset, plain, 0
    elif plain.kind == "array":
        for index in range(plain.count or 0) if plain.size else ():
            yield from scalars(plain.inner, offset + index * plain.inner.size)
    for member in plain.members:
        if member.bit_size:
            yield offset + member.offset, member.type, member.size
        else:
            yield from scalars(member.type, offset + member.offset)


def round_up(number: int, unit: int) -> int:
    return -(-number // unit) * unit
