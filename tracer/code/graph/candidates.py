"""The functions that a pointer may lead to when it cannot be followed, narrowed by its type."""

from collections.abc import Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from tracer.binary.names import origin
from tracer.code.graph.linking import Linked, Pointer
from tracer.code.graph.module import Module
from tracer.code.graph.terms import Term, Terms
from tracer.targets.effects import Memory, register_name

if TYPE_CHECKING:
    from tracer.binary.dwarf.functions import Subprogram
    from tracer.binary.dwarf.types import Type

_LOOKUPS = ("dlsym", "dlvsym")


class Guess(NamedTuple):
    functions: tuple[Pointer, ...]
    is_narrowed: bool = False


class Candidates:
    def __init__(self, linked: Linked) -> None:
        self._linked = linked
        self._fitting = cache(self._find_fitting)
        self.guess = cache(self._guess)

    @cached_property
    def every(self) -> tuple[Pointer, ...]:
        """Empty if the program looks functions up by name, since any may then be meant."""
        found: list[Pointer | None] = []
        for module in self._linked.own:
            names = (entry.name for entry in module.data.imports.values())
            if any(name in _LOOKUPS for name in names):
                return ()
            found += (Pointer(module, start) for start in sorted(module.taken))
            slots = module.within_reach.intersection({*module.data.imports, *module.data.resolvers})
            found += (self._linked.imported(module, slot) for slot in sorted(slots))
        return tuple(dict.fromkeys(each for each in found if each and _may_be_code(each)))

    def _guess(self, module: Module, start: int, pc: int, terms: Terms) -> Guess:
        types = _Types(module, start).of_call(pc, terms) if len(self.every) > 1 else []
        fitting = dict.fromkeys(each for type in types for each in self._fitting(type))
        # With no function of its type, it must have been cast.
        is_narrowed = 0 < len(fitting) < len(self.every)
        return Guess(tuple(fitting), True) if is_narrowed else Guess(self.every)

    def _find_fitting(self, type: "Type") -> list[Pointer]:
        return [each for each, prototype in self._prototypes if _fits(type, prototype)]

    @cached_property
    def _prototypes(self) -> "list[tuple[Pointer, Type | None]]":
        def prototype(pointer: Pointer) -> "Type | None":
            module = pointer.module
            is_described = module and not module.foreign and not pointer.is_resolver
            return (
                module.debug_info.prototype_at(pointer.address) if module and is_described else None
            )

        return [(each, prototype(each)) for each in self.every]


def _may_be_code(pointer: Pointer) -> bool:
    return pointer.module is None or pointer.module.is_entry(pointer.address)


def _fits(pointer: "Type", function: "Type | None") -> bool:
    """An empty list of parameters may be one that is not stated, in either."""
    if function is None:
        return True
    if not _are_alike(pointer.inner, function.inner):
        return False
    if not pointer.prototyped or not function.prototyped:
        return True
    pairs = zip(pointer.parameters, function.parameters, strict=False)
    same_count = len(pointer.parameters) == len(function.parameters)
    return same_count and all(_are_alike(*pair) for pair in pairs)


def _are_alike(first: "Type", second: "Type") -> bool:
    """All pointers are alike, since casts between them are so common."""
    first, second = first.plain, second.plain
    kinds = {"base" if each.kind == "enum" else each.kind for each in (first, second)}
    is_float = {each.encoding == "float" for each in (first, second)}
    return len(kinds) == len(is_float) == 1 and first.size == second.size


class _Types:
    """What the debug information says of the words that a function handles."""

    def __init__(self, module: Module, start: int) -> None:
        self._module, self._start, self._info = module, start, module.debug_info

    def of_call(self, pc: int, terms: Terms) -> "list[Type]":
        """The types of function that it may call. Empty unless all are known."""
        types = [self._of(term) for term in terms if term != Term("number")]
        if not types or not all(map(_function_behind, types)):
            call = self._module.code.instruction_at(pc)
            types = [self._in_register(register_name(call and call.destination), pc)]
        functions = list(map(_function_behind, types))
        return [each for each in functions if each] if all(functions) else []

    def _of(self, term: Term) -> "Type | None":
        if term.offset or term.stride:
            return None
        if term.base == "argument":
            if isinstance(term.place, int):
                return self._in_frame(term.place, self._start)
            return self._parameter(term.place)
        if term.base == "result":
            call = self._module.code.instruction_at(term.pc)
            prototype = self._info.prototype_at(call.target) if call and call.target else None
            return prototype and prototype.inner
        return self._loaded(term, term.address) if term.address else None

    def _loaded(self, load: Term, address: Term) -> "Type | None":
        if address.base == "number":
            variable = self._module.symbols.object_at(address.offset)
            whole = variable and self._info.static_variable(variable.start)
            found = (
                self._member(whole[1], address.offset - variable.start)
                if variable and whole
                else None
            )
        elif address.base == "stack":
            found = self._in_frame(address.offset, load.pc)
        else:
            base = self._of(address._replace(offset=0, stride=0))
            found = self._through(base, address.offset)
        if found:
            return found
        instruction = self._module.code.instruction_at(load.pc)
        sources = (
            s for effect in (instruction.effects if instruction else ()) for s in effect.sources
        )
        for memory in (instruction and instruction.destination, *sources):
            if isinstance(memory, Memory) and memory.base == load.place:
                return self._through(self._in_register(memory.base, load.pc), memory.offset)
        return None

    def _through(self, pointer: "Type | None", offset: int) -> "Type | None":
        if pointer is None or pointer.plain.kind != "pointer":
            return None
        # Past the end of a struct lies the rest of one that it was cast from.
        inner = pointer.plain.inner
        is_list = inner.plain.kind == "pointer"
        return self._member(inner, 0 if is_list else offset)

    def _member(self, whole: "Type", offset: int) -> "Type | None":
        from tracer.binary.dwarf.types import part_at

        if not 0 <= offset < whole.size:
            return None
        part = part_at(whole, offset, self._module.arch.word, unions="whole")
        return part.type if part.offset == offset and part.type.plain.kind == "pointer" else None

    def _parameter(self, register: str) -> "Type | None":
        """Where all are words, they take the registers in order, unless this is a clone."""
        label = self._module.symbols.label(self._start) or ""
        prototype = self._info.prototype_at(self._start) if origin(label) == label else None
        heading = self._info.heading_at(self._start)
        # clang drops a static function's parameters without renaming it.
        if heading and not heading.external and "clang" in heading.producer:
            prototype = None
        registers = self._module.code.target.conventions()[0].integers
        if prototype and register in registers and not prototype.inner.aggregate:
            types = prototype.parameters[: registers.index(register) + 1]
            word = self._module.arch.word
            are_words = all(
                t.size <= word and not t.aggregate and t.plain.encoding != "float" for t in types
            )
            if are_words and len(types) == registers.index(register) + 1:
                return types[-1]
        return self._in_register(register, self._start)

    def _in_register(self, register: str, pc: int) -> "Type | None":
        held = (
            t for t, kind, name, _ in self._places(pc) if (kind, name) == ("register", register)
        )
        return _agreed([each for each in held if each.plain.kind == "pointer"])

    def _in_frame(self, offset: int, pc: int) -> "Type | None":
        from tracer.binary.dwarf.locations import CFA

        found = []
        for type, kind, register, start in self._places(pc):
            walk = self._module.walk
            base = (
                0
                if register == CFA
                else kind == "memory" and walk(self._start).address_in(pc, register)
            )
            if kind == "memory" and base is not None:
                found.append(self._member(type, offset - base - start))
        return _agreed([each for each in found if each])

    def _places(self, pc: int) -> "Iterator[tuple[Type, str, str, int]]":
        for variable in self._described.variables if self._described else ():
            if variable.in_scope(pc) or variable.parameter:
                for piece in variable.pieces_at(pc):
                    if piece.size is None:
                        yield variable.type, piece.kind, piece.register, piece.offset

    @cached_property
    def _described(self) -> "Subprogram | None":
        return self._info.function_at(self._start)


def _agreed(types: "list[Type]") -> "Type | None":
    """Several variables may name one pointer. `void *` says nothing of it."""
    telling = {t.plain.inner.plain: t for t in types if t.plain.inner.plain.kind != "void"}
    return next(iter(telling.values())) if len(telling) == 1 else None


def _function_behind(pointer: "Type | None") -> "Type | None":
    inner = pointer.plain.inner.plain if pointer and pointer.plain.kind == "pointer" else None
    return inner if inner and inner.kind == "function" else None
