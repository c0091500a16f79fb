"""Random correct programs with many kinds of object on the stack, and what each line stores."""

import random
from dataclasses import dataclass, field

_PREAMBLE = """#include <alloca.h>
#include <pthread.h>
struct bits { int low : 5; unsigned middle : 11; unsigned high : 16; };
union word { unsigned whole; float real; };
struct pair { short x; int y[2]; };
volatile int length = 3, sink;
__attribute__((noinline, weak)) void keep(volatile void *object) { sink = object != 0; }"""
# A declaration, and the parts that may be stored to.
_OBJECTS = (
    ("volatile int {};", [""]),
    ("volatile int {}[10];", ["[0]", "[7]"]),
    ("volatile int {}[length + 1];", ["[0]", "[3]"]),
    ("volatile short {}[length * 700];", ["[1]", "[2099]"]),
    ("volatile struct pair {};", [".x", ".y[1]"]),
    ("volatile struct bits {} = {{0}};", [".low", ".middle", ".high"]),
    ("volatile union word {};", [".whole", ".real"]),
    ("volatile char *{} = alloca(length * 8);", ["[0]", "[20]"]),
)
_LEVELS = ("-O0", "-O0", "-O1", "-O2", "-Os")
_EXTRAS = ("", "", "-fstack-clash-protection", "-fomit-frame-pointer", "-maccumulate-outgoing-args")


@dataclass(frozen=True)
class Store:
    function: str
    variable: str | None
    """None for a block from `alloca`."""
    part: str = ""


@dataclass
class Generated:
    """It ends by reading just past the array `last`, which is its only bug."""

    seed: int
    lines: list[str] = field(default_factory=_PREAMBLE.splitlines)
    stores: dict[int, Store] = field(default_factory=dict)
    """By line."""

    def __post_init__(self):
        self._random = chance = random.Random(self.seed)
        choices = ("-m32", "-m64"), _LEVELS, _EXTRAS
        self.flags = " ".join([*map(chance.choice, choices), "-pthread"])
        self._functions = []
        for number in range(4):
            how = chance.choice(
                ["inline __attribute__((always_inline))", "__attribute__((noinline))"]
            )
            self._function(f"static {how} void f{number}(void)", f"f{number}")
            self._functions.append(f"f{number}")
        self._function("static void *work(void *unused)", "work", "return 0;")
        self.lines += [
            '__attribute__((noinline, optimize("O0")))',
            "static void overrun(void) {",
            "volatile int last[length + 1];",
            "keep(last);",
            "sink = last[length + 1];",
            "}",
        ]
        thread = "pthread_t t; pthread_create(&t, 0, work, 0); pthread_join(t, 0);"
        self._function("int main(void)", "main", f"f3(); {thread} overrun(); return 0;")

    @property
    def text(self):
        return "\n".join(self.lines) + "\n"

    def _function(self, heading, name, ending=""):
        self.lines.append(f"{heading} {{")
        self._block(name, [], 2)
        self.lines += [ending, "}"]

    def _block(self, function, outer, depth):
        chance, objects = self._random, list(outer)
        for _ in range(chance.randint(1, 3)):
            name, (declaration, parts) = f"v{len(self.lines) + 1}", chance.choice(_OBJECTS)
            is_block = "alloca" in declaration
            self.lines += [declaration.format(name), f"keep({'&' * (not is_block)}{name});"]
            objects.append((name, parts, is_block))
        for _ in range(chance.randint(2, 4)):
            name, parts, is_block = chance.choice(objects)
            part = chance.choice(parts)
            self.lines.append(f"{name}{part} = length + {chance.randint(1, 9)};")
            self.stores[len(self.lines)] = Store(function, None if is_block else name, part)
            if depth and chance.random() < 0.3:
                self.lines.append(chance.choice(["{", "for (int i = 1; i < length; i++) {"]))
                self._block(function, objects, depth - 1)
                self.lines.append("}")
            elif depth == 2 and self._functions and chance.random() < 0.4:
                self.lines.append(f"{chance.choice(self._functions)}();")
