"""The names in a statement, for the few accesses that code and debug information leave open.

`cells[4] = 0` is the very same store as an assignment to the neighbour of `int cells[4]`. The text
only ever names the array: the address comes from the code, and in any doubt nothing is said.
Likewise `user.name` and `(char *)&user` are the same address, with other bounds.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from tracer.analysis.check.forms import named_memory
from tracer.analysis.check.functions import FunctionFacts, holder_of, is_scalar
from tracer.analysis.check.members import Array, array_at, is_bounded
from tracer.binary.dwarf.types import Type, part_at
from tracer.targets.effects import Instruction, Memory, Op, register_name

if TYPE_CHECKING:
    from tracer.code.variables import Placement

_NOT_CODE = re.compile(r"""//.*|/\*.*?(?:\*/|$)|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_PATH = r"(?<![\w.>])([A-Za-z_]\w*)((?:\.\w+)*)"
_SUBSCRIPTED = re.compile(rf"(?:(sizeof|typeof\w*)[\s(]*)?{_PATH}\s*\[\s*(\d+\s*\])?")
_MENTION = re.compile(
    r"(?P<before>(?:sizeof|typeof\w*|&)[\s(]*)?(?<![\w.])(?<!->)(?P<name>[A-Za-z_]\w*)"
    r"(?P<path>(?:->\w+)?(?:\.\w+)*)\s*(?P<after>\[?)"
)
# gcc turns these into plain stores when their text or length is a constant, even at -O0.
_COPIES = re.compile(r"\s*(?:strcpy|strcat|sprintf|memcpy|memmove)\s*\(\s*(\w+)[\w.>-]*\s*,")
_RETURNED = re.compile(r"\breturn[\s(]*(&)?\s*(\w+)(\.\w+|\[0\])?[\s)]*$")
_CALLED = re.compile(r"\b(?!if\b|while\b|for\b|switch\b|return\b|sizeof\b)\w+\s*\((?![^\[]*\])")
_WHOLE_LINE = re.compile(r".*[;{}]\s*|\s*(?:else\s+)?(?:if|while|switch)\b.*\)\s*")
_LONGEST_LINE = 400


class _Mention(NamedTuple):
    """A variable's name in the text, where it is evaluated."""

    path: str
    """The members that follow it, such as `.name`, also where an arrow leads to the first."""
    addressed: bool
    subscripted: bool


class Statement:
    """The text between two semicolons of a line, in which the line table puts an instruction."""

    def __init__(self, facts: FunctionFacts, file: str, line: int, column: int) -> None:
        self._facts, self._line = facts, (file, line)
        text = "".join(facts.program.source_lines(file)[line - 1 : line])
        # A column counts bytes.
        is_usable = column and text[:column].isascii() and len(text) < _LONGEST_LINE
        self._code = _NOT_CODE.sub(lambda found: " " * len(found[0]), text) if is_usable else ""
        start = self._code.rfind(";", 0, column - 1) + 1
        self.text = self._code[start:].partition(";")[0]
        self._columns = range(start + 1, start + len(self.text) + 1)
        self.words = Counter(re.findall(r"\w+", self.text))

    @cached_property
    def fixed_accesses(self) -> list[tuple[Instruction, int]]:
        """Its instructions that name a fixed place in the frame, each with that offset."""
        model = self._facts.model
        places = ((i, model.offset_of(i.address, named_memory(i))) for i in self._instructions)
        return [(instruction, at) for instruction, at in places if at is not None]

    def subscripted(self) -> set[str]:
        return {found[2] for found in _SUBSCRIPTED.finditer(self.text)}

    def has(self, local: "Placement", path: str) -> bool:
        """Whether it subscripts a member, and uses the variable for nothing but its members."""
        mentions = self._mentions(local)
        is_plain = all(each.path for each in mentions)
        return is_plain and any(each.subscripted and each.path == path for each in mentions)

    def member_taken(self, pc: int, local: "Placement", uses: int) -> Array | None:
        """The one member array whose address is all that a variable's `uses` can be for."""
        holder, mentions = holder_of(local), self._mentions(local)
        # In C++, a scalar too may be passed by its address.
        taken = [
            each
            for each in mentions
            if each.addressed or self._facts.has_references or not _is_value(holder, each.path)
        ]
        is_pointer = holder is not local.variable.type
        if len({each.path for each in taken}) != 1 or uses > len(mentions if is_pointer else taken):
            return None
        # `&user.name` is how code that clears or copies "from here on" spells its start.
        if any(each.addressed != each.subscripted for each in taken) or "offsetof" in self.words:
            return None
        name = re.escape(local.variable.name)
        whole = rf"\b(?:memset|bzero)\b.*sizeof[\s(*]*(?:struct\b|{name}\b(?![.-]))"
        if re.search(whole, self.text):
            return None
        is_visible = self._local(pc, local.variable.name) is local
        return _array_in(holder, taken[0].path) if is_visible else None

    def missed_array(self, pc: int, offset: int, writes: bool) -> "tuple[Placement, Array] | None":
        """For an access that no name explains, an array with more subscripts than accesses."""
        uses = Counter(self._subscripts(pc))
        if not uses or not self._is_plain or self._names(self._name_at(pc, offset), writes):
            return None
        missed = []
        for (local, array), count in uses.items():
            inside = range(local.offset + array.start, local.offset + array.end)
            if offset not in inside and sum(at in inside for _, at in self.fixed_accesses) < count:
                missed.append((abs(offset - inside.start), local, array))
        nearest = min(missed, key=lambda each: each[0])[1:] if missed else None
        return None if not nearest or self._is_temporary(pc, offset, nearest[0]) else nearest

    def copied_array(self, pc: int) -> "tuple[Placement, Array] | None":
        """Where a copy goes that is all that the statement does."""
        found = _COPIES.match(self.text.rpartition("{")[2])
        local = found and self._local(pc, found[1])
        mentions = self._mentions(local) if local else []
        if not local or len(mentions) != 1 or re.search(r"=|\+\+|--", self.text):
            return None
        array = _array_in(holder_of(local), mentions[0].path)
        is_whole = array and array.type is local.variable.type.plain
        return (local, array) if array and (is_whole or is_bounded(array)) else None

    def copied_in_place(self, pc: int, offset: int) -> "tuple[Placement, Array] | None":
        """Likewise, for a store to a fixed place that follows on one to the array's start."""
        copied = self.copied_array(pc)
        if not copied or any(each.is_call for each in self._instructions):
            return None
        local, array = copied
        stored = {at for each, at in self.fixed_accesses if each.store}
        start = local.offset + array.start
        is_read = any(at == offset and not each.store for each, at in self.fixed_accesses)
        is_direct = holder_of(local) is local.variable.type
        return copied if is_direct and start in stored and offset >= start and not is_read else None

    def returned_local(self, pc: int) -> "Placement | None":
        found = _RETURNED.search(self.text)
        local = found and self._local(pc, found[2])
        if not found or not local:
            return None
        kind = local.variable.type.plain.kind
        is_address = (
            kind != "pointer" or not found[3] if found[1] else kind == "array" and not found[3]
        )
        return local if is_address else None

    def _mentions(self, local: "Placement") -> list[_Mention]:
        """A member is reached through a pointer by an arrow, and otherwise by a dot."""
        access = "." if holder_of(local) is local.variable.type else "->"
        return [
            _Mention(
                found["path"].replace("->", ".") * found["path"].startswith(access),
                bool(found["before"]),
                bool(found["after"]),
            )
            for found in _MENTION.finditer(self.text)
            if found["name"] == local.variable.name and (found["before"] or "&")[0] == "&"
        ]

    def _is_temporary(self, pc: int, offset: int, array: "Placement") -> bool:
        """Whether a place is no variable's, and was filled with no assignment to the array.

        The compiler may drop a subscript's access, as in `cells[i] * 0`, and so seem to miss it.
        """
        facts, model = self._facts, self._facts.model
        if any(0 <= offset - each.offset < each.size for each in facts.locals):
            return False
        stores = (each for each in model.accesses if each.kind == "store" and each != model.canary)
        covering = (
            each for each in stores if each.pc <= pc and 0 <= offset - each.offset < each.size
        )
        statements = (statement_at(facts, each.pc) for each in covering)
        return not all(each and each._names(array.variable.name, True) for each in statements)

    def _subscripts(self, pc: int) -> "Iterator[tuple[Placement, Array]]":
        for found in _SUBSCRIPTED.finditer(self.text):
            named = None if found[1] else self._array(pc, found[2], found[3])
            if not named or (found[4] and int(found[4][:-1]) < (named[1].type.count or 0)):
                continue
            before = re.findall(r"\w+", self._code[: self._columns.start - 1 + found.start(2)])
            if named[0].variable.line < self._line[1] or found[2] in before:
                yield named

    @cached_property
    def _is_plain(self) -> bool:
        """Whether all of it is on its line, runs, and reaches the frame only at fixed places."""
        is_whole = _WHOLE_LINE.fullmatch(self._code) and self._code.count("(") == self._code.count(
            ")"
        )
        is_macro = _CALLED.search(self.text) and not any(
            each.is_call for each in self._instructions
        )
        forms_address = any(map(self._forms_address, self._instructions))
        return bool(is_whole) and "?" not in self.text and not is_macro and not forms_address

    @cached_property
    def _instructions(self) -> list[Instruction]:
        placed = self._facts.by_line.get(self._line, ())
        return [instruction for column, instruction in placed if column in self._columns]

    def _forms_address(self, instruction: Instruction) -> bool:
        arch, memory = self._facts.program.arch, instruction.memory
        bases = arch.sp, arch.fp
        if any(register_name(effect.target) == arch.sp for effect in instruction.effects[:1]):
            return False
        if isinstance(memory, Memory) and not {memory.base, memory.index}.isdisjoint(bases):
            return bool(memory.index) or any(e.op is Op.ADDRESS for e in instruction.effects)
        return any(register_name(s) in bases for e in instruction.effects[:1] for s in e.sources)

    def _names(self, name: str, writes: bool) -> bool:
        """Whether the text accounts for a read or a write of a variable."""
        if writes:
            is_last_read = "=" in self.text and not re.search(r"\+\+|--", self.text)
            text = self.text.rpartition("=")[0] if is_last_read else self.text
        else:
            text = re.sub(r"^\s*\w+\s*=(?!=)", "", self.text)
        return name in re.findall(r"\w+", text)

    def _name_at(self, pc: int, offset: int) -> str:
        """The variable or member at an offset from the CFA."""
        for local in self._facts.in_scope(pc):
            if 0 <= offset - local.offset < local.size:
                path = part_at(local.variable.type, offset - local.offset).path
                return (local.variable.name + path).partition("[")[0].rpartition(".")[2]
        return ""

    def _local(self, pc: int, name: str) -> "Placement | None":
        """A variable with no place may hide one that has."""
        model = self._facts.model
        named = [v for v in model.variables if v.name == name and v.in_scope(pc - model.bias)]
        return next((p for p in self._facts.locals if named and p.variable is named[-1]), None)

    def _array(self, pc: int, name: str, path: str) -> "tuple[Placement, Array] | None":
        local = self._local(pc, name)
        array = local and _array_in(local.variable.type, path)
        runs_on = array and array.is_last and array.type.count == 1
        return (local, array) if local and array and not runs_on else None


def _member(type: Type, path: str) -> tuple[Type, int] | None:
    """The type and offset of a member, such as `.user.name`."""
    offset = 0
    for step in path.split(".")[1:]:
        member = next((m for m in type.plain.members if m.name == step), None)
        if member is None:
            return None
        type, offset = member.type, offset + member.offset
    return type, offset


def _array_in(type: Type, path: str) -> Array | None:
    member = _member(type, path)
    array = member and array_at(type, member[1])
    return array if array and array.path == path and array.type.kind == "array" else None


def _is_value(type: Type, path: str) -> bool:
    """Whether a member is used with no address of its own, which an atomic one is not."""
    member = _member(type, path)
    return member is not None and is_scalar(member[0]) and "_Atomic" not in str(member[0])


def statement_at(facts: FunctionFacts, pc: int) -> Statement | None:
    row = facts.row_at(pc)
    return Statement(facts, *row.line, row.column) if row and row.line else None
