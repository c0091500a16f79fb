"""Finds the entry function, and where its arguments go."""

from dataclasses import replace
from mmap import PROT_EXEC

from tracer.binary.dwarf.types import Type
from tracer.binary.elf import Image
from tracer.binary.names import demangle
from tracer.binary.symbols import Symbols
from tracer.code.module import Code
from tracer.errors import TracerError, UsageError
from tracer.linux.entry.call import Entry, Given
from tracer.targets.conventions import DOUBLE, FLOAT, Argument, Prototype, Signature
from tracer.text import clipped, counted

_CHAR = Type("base", "char", 1, encoding="signed", character=True)


def find_function(image: Image, name: str) -> int:
    symbols = Symbols(image)
    exact = symbols.find(name)
    found = [exact] if exact else []
    found = found or [s for s in symbols.functions() if demangle(s.name).split("(")[0] == name]
    if len(found) > 1:
        names = ", ".join(symbol.name for symbol in found)
        raise UsageError(f"{name} is overloaded", f"Give --entry one of its linker names: {names}.")
    segment = image.segment_at(found[0].start) if found else None
    if segment is None or not segment.protection & PROT_EXEC:
        raise UsageError(
            f"{image.name} has no function called {name}",
            "Check the name given to --entry. A stripped program has no names.",
        )
    return found[0].start


def declared_signature(image: Image, start: int) -> Signature | None:
    """None for assembly, and for code without debug information."""
    code = Code.of(image)
    info = code.debug_info()
    return code.function(start).signature if info and info.prototype_at(start) else None


def prototype_signature(image: Image, name: str) -> Signature:
    """`image` is what the prototype was compiled to."""
    symbol = Symbols(image).find(name)
    if signature := symbol and declared_signature(image, symbol.start):
        return signature
    raise UsageError(f"--prototype does not declare {name}", "Give both options the same name.")


def typed_call(entry: Entry, declared: Signature, word: int) -> Signature:
    """The places of all that the call passes, which for a variadic function is more."""
    named, given = declared.arguments, entry.arguments
    if len(given) < len(named) or (len(given) > len(named) and not declared.variadic):
        listed = ", ".join(each.type.declare(each.name) for each in named if each.type)
        raise UsageError(
            f"{entry.function} takes {'at least ' * declared.variadic}"
            f"{counted(len(named), 'argument')}, and --entry gives {len(given)}",
            f"Its parameters are ({listed or 'void'}{', ...' * declared.variadic}).",
        )
    more = (Argument("", _type_of(each, word, is_promoted=True)) for each in given[len(named) :])
    returns = (declared.result and declared.result.type) or Type("void", "void")
    placed = declared.rules.apply(Prototype(returns, (*named, *more), declared.variadic))
    for said, usual in zip(named, placed.arguments, strict=False):
        starts = [[(p.register, p.offset) for p in each.places[:1]] for each in (said, usual)]
        if said.constant is not None or (said.places and starts[0] != starts[1]):
            raise TracerError(
                f"the optimiser has changed how {entry.function} takes {said.name}",
                "Give tracer the sources, or build the function without `static`.",
            )
    return placed


def untyped_call(entry: Entry, image: Image) -> Signature:
    """By the system's own convention. Each constant has the type that C would give it."""
    word = image.arch.word
    arguments = tuple(Argument("", _type_of(each, word)) for each in entry.arguments)
    returns = Type("base", "long", word, encoding="signed")
    return Code.of(image).target.conventions()[0].apply(Prototype(returns, arguments))


def with_integer_copies(signature: Signature) -> Signature:
    """Microsoft's convention passes a variadic function each float in both of its registers."""
    rules = signature.rules
    twin = dict(zip(rules.vectors, rules.integers, strict=False))
    if not (signature.variadic and rules.by_position):
        return signature
    arguments = []
    for each in signature.arguments:
        copies = (replace(p, register=twin[p.register]) for p in each.places if p.register in twin)
        arguments.append(replace(each, places=(*each.places, *copies)))
    return replace(signature, arguments=tuple(arguments))


def _type_of(given: Given, word: int, is_promoted: bool = False) -> Type:
    if given.kind == "list":
        raise UsageError(
            f"nothing tells the type of {clipped(given.text, 30)}",
            "Declare the function, as in --prototype 'int sum(const int *a, int n)'.",
        )
    if given.kind in ("string", "name"):
        return Type("pointer", "*", word, _CHAR if given.kind == "string" else Type("function"))
    if given.kind == "float":
        suffix = given.text[-1].lower() if given.text[-2] in "0123456789." else ""
        if suffix == "l":
            return Type("base", "long double", 8 + word, encoding="float")
        return FLOAT if suffix == "f" and not is_promoted else DOUBLE
    is_wide = given.text.lower().rstrip("u").endswith("ll")
    return Type("base", "long long" if is_wide else "long", 8 if is_wide else word, None, "signed")
