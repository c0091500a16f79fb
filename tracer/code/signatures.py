"""Finds the convention that a function obeys, by testing each against its code."""

import re
from dataclasses import replace

from tracer.binary.dwarf.functions import Subprogram, Variable
from tracer.binary.dwarf.locations import CFA, Piece
from tracer.code.body import Body
from tracer.code.habits import observed_signature, register_habits
from tracer.targets.conventions import Argument, Habits, Place, Prototype, Signature

_CLONE = re.compile(r"\.(isra|constprop|part)\.")
_NESTED = re.compile(r"\w+\.\d+")


def signature_of(body: Body) -> Signature:
    """Where a function's arguments and result are, and under which convention."""
    described, entry = body.described, body.start - body.bias
    if described is None or described.entry != entry:
        return observed_signature(body)
    described = replace(described, parameters=tuple(filter(_is_passed, described.parameters)))
    stated = [_stated(body, parameter) for parameter in described.parameters]
    name = (body.code.symbols and body.code.symbols.label(entry)) or ""
    if not _is_private(name, described) and not _is_disputed(body, described):
        habits = register_habits(body, all_vectors=False)
        if _NESTED.fullmatch(name):
            habits.reads.pop(body.target.conventions()[0].static_chain, None)
        if signature := _best_fit(body, described, stated, habits):
            return signature
    # The optimiser passes arguments as it likes to a clone or a static function.
    observed = observed_signature(body)
    variadic = observed.variadic or described.variadic
    result = None if described.returns.plain.kind == "void" else Argument("", described.returns)
    return replace(observed, arguments=tuple(stated), result=result, variadic=variadic)


def _is_passed(parameter: Variable) -> bool:
    """A constructor declares parameters, such as `__in_chrg`, that only some copies take."""
    return not parameter.artificial or parameter.name == "this" or bool(parameter.locations)


def _is_private(name: str, described: Subprogram) -> bool:
    """Whether parameters may have been dropped. gcc renames such a function; clang does not."""
    if "clang" not in described.producer or described.external:
        return bool(_CLONE.search(name))
    return not _is_unoptimised(described)


def _is_unoptimised(described: Subprogram) -> bool:
    pieces = [parameter.pieces_at(described.entry) for parameter in described.parameters]
    return bool(pieces) and all(each and each[0].kind == "memory" for each in pieces)


def _is_disputed(body: Body, described: Subprogram) -> bool:
    """The rules here are gcc's. clang has its own for large values outside the System V ABI."""
    types = [described.returns, *(parameter.type for parameter in described.parameters)]
    large = [type for type in types if type.aggregate or type.size > body.arch.word]
    large += [type for type in types if type.plain.encoding == "complex"]
    large = [type for type in large if type.plain.name != "double"]
    if "clang" not in described.producer or not large:
        return False
    if body.arch.word == 4 and any("128" in type.plain.name for type in large):
        return True
    observed = observed_signature(body)
    return observed.convention == "unknown" or not observed.rules.standard


def _prototype(described: Subprogram) -> Prototype:
    promotes = not described.prototyped and "C++" not in described.producer
    parameters = tuple(
        Argument(p.name, p.type, promoted=promotes and p.type.plain.name == "float")
        for p in described.parameters
    )
    return Prototype(described.returns, parameters, described.variadic)


def _stated(body: Body, parameter: Variable) -> Argument:
    """A parameter where the debug information puts it on entry, unless that is a later copy."""
    argument, size = Argument(parameter.name, parameter.type), parameter.type.size
    pieces = parameter.pieces_at(body.start - body.bias)
    if len(pieces) == 1 and pieces[0].kind == "constant" and pieces[0].size is None:
        value = pieces[0].value
        data = value if isinstance(value, bytes) else (value % 256**size).to_bytes(size, "little")
        return replace(argument, constant=data)
    places = [_place(body, piece, size) for piece in pieces]
    whole = sum(place.size for place in places if place) >= size
    return replace(argument, places=tuple(filter(None, places))) if whole else argument


def _place(body: Body, piece: Piece, size: int) -> Place | None:
    size = piece.size or size
    # gcc may name only the first of two 32-bit registers.
    is_pair = size > body.arch.word == 4 and piece.register in body.arch.registers
    if piece.kind == "register" and not is_pair:
        return Place(piece.register, 0, piece.start, size)
    if piece.kind == "memory" and piece.register == CFA and piece.offset >= 0:
        return Place("", piece.offset, piece.start, size)
    return None


def _best_fit(
    body: Body, described: Subprogram, stated: list[Argument], habits: Habits
) -> Signature | None:
    """Of the conventions that nothing contradicts, the one that explains most of what is read."""
    prototype, rules = _prototype(described), body.target.conventions()
    carriers = {register for each in rules for register in (*each.integers, *each.vectors)}
    fitting = [
        signature
        for signature in (each.apply(prototype) for each in rules)
        if habits.pops in (None, signature.pops)
        if all(_agrees(signature, index, said, carriers) for index, said in enumerate(stated))
    ]
    if not fitting:
        return None
    unexplained = [len(habits.reads.keys() - _expected(signature)) for signature in fitting]
    best = [s for s, count in zip(fitting, unexplained, strict=True) if count == min(unexplained)]
    chosen = best[0] if best[0].rules.standard else _of_forms(best, described, habits)
    chosen = _without_unused(chosen, described) if "clang" in described.producer else chosen
    if chosen.convention == rules[0].name:
        return chosen
    return replace(chosen, candidates=tuple(dict.fromkeys(each.convention for each in best)))


def _of_forms(best: list[Signature], described: Subprogram, habits: Habits) -> Signature:
    """regparm takes one, two or three registers. A place that depends on which is unknown."""
    fitting = [each for each in best if each.convention == best[0].convention]
    if _is_unoptimised(described):
        # Such code copies every register that it is given.
        fitting = [each for each in fitting if each.registers <= habits.reads.keys()] or fitting
    arguments = tuple(
        first
        if all(other.places == first.places for other in others)
        else replace(first, places=())
        for first, *others in zip(*(each.arguments for each in fitting), strict=True)
    )
    return replace(fitting[0], arguments=arguments)


def _expected(signature: Signature) -> set[str]:
    """A variadic function reads more than its named arguments."""
    rules = signature.rules
    if not signature.variadic or not (rules.save_area or rules.home_bytes):
        return signature.registers
    return signature.registers | {*rules.integers, *rules.vectors, rules.vector_count}


def _agrees(signature: Signature, index: int, said: Argument, carriers: set[str]) -> bool:
    argument = signature.arguments[index]
    if argument.indirect or argument.promoted or not argument.places:
        return True
    for place in said.places:
        if place.register and place.register not in carriers:
            continue
        is_home = not place.register and place.offset < signature.home_bytes
        if is_home and argument.places[0].register:
            continue
        if not any(_holds(expected, place) for expected in argument.places):
            return False
    return True


def _holds(expected: Place, place: Place) -> bool:
    if expected.register or place.register:
        return expected.register == place.register
    return expected.offset - expected.start == place.offset - place.start


def _without_unused(signature: Signature, described: Subprogram) -> Signature:
    """clang's callers do not pass a parameter that was optimised out."""
    arguments = tuple(
        argument if parameter.locations else replace(argument, places=())
        for argument, parameter in zip(signature.arguments, described.parameters, strict=True)
    )
    return replace(signature, arguments=arguments)
