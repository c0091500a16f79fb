"""Reads array subscripts from the source, for the accesses that machine code leaves ambiguous.

`cells[4] = 0` compiles to the same store as an assignment to the neighbour of `int cells[4]`, and
`user.name[i]` to an index from somewhere in `user`. The text only ever names the array: a finding
still needs the run to access the very address.
"""

import ast
import operator
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

from tracer.analysis.check.functions import FunctionFacts, Local
from tracer.binary.dwarf.lines import Line
from tracer.binary.dwarf.types import Type
from tracer.trace.program import Program

_NOT_CODE = re.compile(r"""//.*|/\*.*?(?:\*/|$)|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_STEP = re.compile(r"\s*(?:\.\s*(\w+)|\[((?:[^\[\]]|\[[^\[\]]*\])*)\])")
_UNEVALUATED = re.compile(r"(?:(?<!&)&|sizeof|typeof_*)[\s(]*$")
# gcc turns these into plain stores when their text is a literal, even at -O0.
_COPIES_TEXT = re.compile(r"\b(?:strcpy|strcat|sprintf)\s*\(\s*$")
_RETURN = re.compile(r"(?:(?!return).)*\breturn[\s(]*(&)?\s*(\w+)((?:\.\w+|\[0\])?)[\s)]*;[\s}]*")
_DEFINITION = re.compile(r"^\s*#\s*define\s+(\w+)(?:\((\w+)\))?\s+(.+)")
_ENUMERATOR = re.compile(r"\b(\w+)\s*=\s*(\w+)\s*[,}]")
_SIZEOF = re.compile(r"sizeof\s*(?:\(([^()]*)\)|(\*?\s*\w+(?:\[0\])?))")
_OPERATORS: dict[type[ast.AST], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
}
_MOST_EXPANSIONS = 8
_LONGEST_LINE = 400


class Indexed(NamedTuple):
    """An array that a line indexes. Offsets count from the start of its variable."""

    local: Local
    start: int
    end: int
    element: range | None
    """The bytes that it names, if every subscript is a constant."""
    is_member: bool


class Subscripts:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._by_line: dict[tuple[int, Line], list[Indexed]] = {}

    def code(self, line: Line | None) -> str:
        """A line without its comments and literals."""
        lines = self._program.source_lines(line.file) if line else []
        text = lines[line.line - 1] if line and 0 < line.line <= len(lines) else ""
        return _NOT_CODE.sub(" ", text)

    def at(self, facts: FunctionFacts, pc: int) -> list[Indexed]:
        """The constant subscripts that miss their arrays, and the members that are indexed."""
        line = self._program.line_at(pc)
        if line is None:
            return []
        key = facts.function.start, line
        if key not in self._by_line:
            code = self.code(line)
            worth_reading = ("[" in code or "." in code) and len(code) < _LONGEST_LINE
            self._by_line[key] = list(self._read(facts, pc, line, code)) if worth_reading else []
        return self._by_line[key]

    def returned(self, facts: FunctionFacts, pc: int) -> Local | None:
        """The local whose address a line returns."""
        match = _RETURN.fullmatch(self.code(self._program.line_at(pc)))
        for local in reversed(facts.in_scope(pc)) if match else ():
            if match and local.variable.name == match[2]:
                kind = local.variable.type.plain.kind
                is_address = kind != "pointer" or not match[3] if match[1] else kind == "array"
                return local if is_address and (match[1] or not match[3]) else None
        return None

    def _read(self, facts: FunctionFacts, pc: int, line: Line, code: str) -> Iterator[Indexed]:
        # Of variables with one name, the innermost comes last.
        named = {local.variable.name: local for local in facts.in_scope(pc)}
        words = [w for w in re.finditer(r"(?<![\w.>])[A-Za-z_]\w*", code) if w[0] in named]
        for word in words:
            local = named[word[0]]
            is_first = word is next(other for other in words if other[0] == word[0])
            declares = local.variable.line > line.line - is_first
            if declares or _UNEVALUATED.search(code, 0, word.start()):
                continue
            # Text that is copied to an array runs along it as an unknown index would.
            is_copied_to = _COPIES_TEXT.search(code, 0, word.start())
            path = code[word.end() :].replace(",", "[?],", bool(is_copied_to))
            indexed = self._follow(local, path, named)
            if indexed and indexed.element:
                if indexed.element.start < indexed.start or indexed.element.stop > indexed.end:
                    yield indexed
            elif indexed and indexed.is_member and self._stands_alone(line, word, words, named):
                yield indexed

    def _follow(self, local: Local, code: str, named: dict[str, Local]) -> Indexed | None:
        """Walk `.member` and `[index]` from a variable's name, through the first array."""
        type, offset, is_constant = local.variable.type.plain, 0, True
        array: Indexed | None = None
        is_last, at = True, 0
        while step := _STEP.match(code, at):
            at = step.end()
            if step[1]:
                member = next((m for m in type.members if m.name == step[1]), None)
                if member is None or (type.kind == "union" and not array):
                    return None
                is_last &= member is type.members[-1]
                type, offset = member.type.plain, offset + member.offset
            elif type.kind == "array" and type.size:
                end = local.size if is_last else offset + type.size
                array = array or Indexed(local, offset, end, None, type.size < local.size)
                index = self._constant(step[2], named)
                is_constant &= index is not None
                type, offset = type.inner.plain, offset + (index or 0) * type.inner.size
            else:
                break
        if array is None or type.kind == "array":
            return None
        return array._replace(element=range(offset, offset + type.size) if is_constant else None)

    def _stands_alone(
        self, line: Line, word: re.Match[str], words: list[re.Match[str]], named: dict[str, Local]
    ) -> bool:
        """Whether nothing else in the statement can reach the same variable."""
        code, before = word.string.strip(), self.code(Line(line.file, line.line - 1)).strip()
        whole = code.endswith((";", "{", "}")) and code.count("(") == code.count(")")
        whole &= before[:1] in ("", "#") or before.endswith((";", "{", "}", ")", ":", "else", "do"))
        pointers = [w for w in words if named[w[0]].variable.type.plain.kind == "pointer"]
        if any(
            _may_alias(named[w[0]].variable.type, named[word[0]].variable.type) for w in pointers
        ):
            return False
        macros = any(self._macros.get(name, ("",))[0] for name in re.findall(r"\w+", code))
        return (
            whole and not macros and "->" not in code and [w[0] for w in words].count(word[0]) == 1
        )

    def _constant(self, text: str, named: dict[str, Local]) -> int | None:
        for _ in range(_MOST_EXPANSIONS):
            text = re.sub(r"\b([A-Za-z_]\w*)(?:\s*\((\w+)\))?", self._expand, text[:_LONGEST_LINE])
        text = re.sub(r"(?<!\w)\(\s*([A-Za-z_]\w*)\s*\)", r"\1", text)
        text = _SIZEOF.sub(lambda match: _size_of(match[1] or match[2], named), text)
        try:
            return _evaluate(
                ast.parse(re.sub(r"(?<=\d)[uUlL]+\b", "", text).strip(), mode="eval").body
            )
        except (SyntaxError, ValueError, ZeroDivisionError):
            return None

    def _expand(self, use: re.Match[str]) -> str:
        parameter, body = self._macros.get(use[1], ("", ""))
        if not body or bool(parameter) != bool(use[2]):
            return use[0]
        return re.sub(rf"\b{parameter}\b", use[2], body) if parameter else body

    @cached_property
    def _macros(self) -> dict[str, tuple[str, str]]:
        """Each macro's one parameter, if any, and its body. One with two bodies has none."""
        found: dict[str, tuple[str, str]] = {}
        for name in self._program.header.sources:
            for text in self._program.source_lines(name):
                pairs = []
                if "define" in text and (match := _DEFINITION.match(_NOT_CODE.sub(" ", text))):
                    pairs = [(match[1], (match[2] or "", match[3].strip()))]
                elif text.lstrip().startswith("enum"):
                    pairs = [(key, ("", value)) for key, value in _ENUMERATOR.findall(text)]
                for key, macro in pairs:
                    found[key] = macro if found.get(key, macro) == macro else ("", "")
        return found


def _may_alias(pointer: Type, variable: Type) -> bool:
    """A `const` pointer on such a line is as a rule the source of a copy from elsewhere."""
    target = pointer.plain.inner
    return target.kind != "qualified" or target.plain is variable.plain


def _size_of(operand: str, named: dict[str, Local]) -> str:
    match = re.fullmatch(r"\s*(\*)?\s*(\w+)((?:\.\w+)*)\s*(\[0\])?\s*", operand)
    if not match or match[2] not in named:
        return {"char": "1", "short": "2", "int": "4"}.get(operand.strip(), "unknown")
    type = named[match[2]].variable.type
    for name in match[3].split(".")[1:]:
        type = next((member.type for member in type.plain.members if member.name == name), type)
    return str(type.plain.inner.size if match[1] or match[4] else type.size)


def _evaluate(node: ast.expr) -> int:
    match node:
        case ast.Constant(value=int(value)):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_evaluate(operand)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_evaluate(left), _evaluate(right))
    raise ValueError("not a constant")
