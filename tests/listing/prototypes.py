"""Generates programs that call functions of random prototypes with values that are known."""

import random
from dataclasses import dataclass
from itertools import count


@dataclass(frozen=True)
class CType:
    """`literal` and `shown` have a `#` for each number, which is filled in alike."""

    name: str
    literal: str
    shown: str
    definition: str = ""


def _record(tag, members, literal, shown, keyword="struct"):
    name = f"{keyword} {tag}"
    return CType(name, f"({name}){literal}", shown, f"{name} {members};")


SCALARS = (
    CType("unsigned char", "#", "#"),
    CType("short", "-#", "-#"),
    CType("int", "-#", "-#"),
    CType("long", "#", "#"),
    CType("long long", "#00000000007", "#00000000007"),
    CType("float", "#.25f", "#.25"),
    CType("double", "#.1", "#.1"),
    CType("long double", "-#.1L", "-#.1"),
    CType("const char *", '"text #"', '"text #"'),
    CType("float _Complex", "#.5f + #.5if", "#.5 + #.5i"),
    CType("double _Complex", "#.5 + #.5i", "#.5 + #.5i"),
    CType("long double _Complex", "#.5L + #.5il", "#.5 + #.5i"),
    CType("__float128", "#.5", "#.5"),
)
RECORDS = (
    _record("i", "{ int a; }", "{#}", "{a=#}"),
    _record("ii", "{ int a, b; }", "{#, #}", "{a=#, b=#}"),
    _record("iii", "{ int a, b, c; }", "{#, #, #}", "{a=#, b=#, c=#}"),
    _record("bytes", "{ unsigned char a, b, c; }", "{#, #, #}", "{a=#, b=#, c=#}"),
    _record("f", "{ float a; }", "{#.5}", "{a=#.5}"),
    _record("fff", "{ float a[3]; }", "{{#.5, #.5, #.5}}", "{a={#.5, #.5, #.5}}"),
    _record("fi", "{ float a; int b; }", "{#.5, #}", "{a=#.5, b=#}"),
    _record("d", "{ double a; }", "{#.5}", "{a=#.5}"),
    _record("dd", "{ double a, b; }", "{#.5, #.5}", "{a=#.5, b=#.5}"),
    _record("dl", "{ double a; long b; }", "{#.5, #}", "{a=#.5, b=#}"),
    _record("ld", "{ long a; double b; }", "{#, #.5}", "{a=#, b=#.5}"),
    _record("x", "{ long double a; }", "{#.5}", "{a=#.5}"),
    _record("big", "{ long a, b, c, d; }", "{#, #, #, #}", "{a=#, b=#, c=#, d=#}"),
    _record("nest", "{ struct { float x; } a; float b; }", "{{#.5}, #.5}", "{a={x=#.5}, b=#.5}"),
    _record("bits", "{ unsigned a : 7, b : 9; float c; }", "{#, #, #.5}", "{a=#, b=#, c=#.5}"),
    _record("packed", "{ short a; int b; } __attribute__((packed))", "{#, #}", "{a=#, b=#}"),
    _record("wide", "{ long a; } __attribute__((aligned(16)))", "{#}", "{a=#}"),
    _record("one", "{ int a; }", "{#}", "{a=#}", keyword="union"),
)
ONLY_64 = (CType("__int128", "#", "#"),)


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str
    result: str


def program(seed, attribute="", types=SCALARS + RECORDS, functions=25):
    """C source, and each of its calls as a listing should show it."""
    choose, numbers = random.Random(seed), count()
    lines = [type.definition for type in types if type.definition]
    lines.append('__attribute__((noinline)) void use(void *p) { __asm__ volatile("" : : "r"(p)); }')
    body, calls = [], []

    def value(type):
        literal, shown = type.literal, type.shown
        while "#" in literal:
            number = str(next(numbers) % 99 + 1)
            literal, shown = literal.replace("#", number, 1), shown.replace("#", number, 1)
        return literal, shown

    for number in range(functions):
        name, returns = f"f{number}", choose.choice(types)
        parameters = choose.choices(types, k=choose.choice((1, 2, 3, 5, 9, 12)))
        result, values = value(returns), [value(type) for type in parameters]
        formal = ", ".join(f"{type.name} p{n}" for n, type in enumerate(parameters))
        uses = "".join(f"use(&p{n}); " for n in range(len(parameters)))
        lines.append(
            f"__attribute__((noinline)) {attribute} {returns.name} {name}({formal})"
            f" {{ {uses}{returns.name} r = {result[0]}; use(&r); return r; }}"
        )
        actual = ", ".join(literal for literal, _ in values)
        body.append(f"{{ {returns.name} r = {name}({actual}); use(&r); }}")
        shown = ", ".join(f"p{n}={text}" for n, (_, text) in enumerate(values))
        calls.append(Call(name, shown, result[1]))
    return "\n".join([*lines, "int main(void) {", *body, "return 0; }", ""]), calls
