"""The other ways in which gcc takes its options: by long names, and from response files."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from tracer.errors import UsageError

_LONG_WITH_VALUE = {
    "--assert": "-A",
    "--define-macro": "-D",
    "--dumpbase": "-dumpbase",
    "--dumpbase-ext": "-dumpbase-ext",
    "--dumpdir": "-dumpdir",
    "--for-assembler": "-Xassembler",
    "--for-linker": "-Xlinker",
    "--force-link": "-u",
    "--imacros": "-imacros",
    "--include": "-include",
    "--include-directory": "-I",
    "--include-directory-after": "-idirafter",
    "--include-prefix": "-iprefix",
    "--include-with-prefix": "-iwithprefix",
    "--include-with-prefix-after": "-iwithprefix",
    "--include-with-prefix-before": "-iwithprefixbefore",
    "--language": "-x",
    "--library-directory": "-L",
    "--param": "--param",
    "--prefix": "-B",
    "--sysroot": "--sysroot",
    "--undefine-macro": "-U",
}
_LONG_JOINED = {"--machine": "-m", "--specs": "-specs=", "--std": "-std=", "--target": "--target="}
_LONG_ALONE = {
    r"--all-warnings": "-Wall",
    r"--extra-warnings": "-Wextra",
    r"--no-warnings": "-w",
    r"--warn-(.+)": r"-W\1",
    r"--machine-(.+)": r"-m\1",
    r"--debug(?:=(.*))?": r"-g\1",
    r"--optimize(?:=(.*))?": r"-O\1",
    r"--compile": "-c",
    r"--assemble": "-S",
    r"--preprocess": "-E",
    r"--dependencies": "-M",
    r"--user-dependencies": "-MM",
    r"--write-dependencies": "-MD",
    r"--write-user-dependencies": "-MMD",
    r"--include-barrier": "-I-",
    r"--no-standard-includes": "-nostdinc",
    r"--no-standard-libraries": "-nostdlib",
    r"--profile": "-p",
    r"--trace-includes": "-H",
    r"--verbose": "-v",
    r"-(-(?:ansi|pedantic(?:-errors)?|pipe|pie|save-temps|shared|static(?:-pie)?|symbolic))": r"\1",
    r"-(-(?:trigraphs|traditional-cpp|no-canonical-prefixes|no-integrated-cpp))": r"\1",
    r"--(coverage|(?:gcc-toolchain|ld-path|rtlib|stdlib|unwindlib)=.*)": r"--\1",
}
_DEEPEST = 32


def takes_separate_value(word: str) -> bool:
    return word in _LONG_WITH_VALUE or word in _LONG_JOINED


def short_form(word: str, following: Iterator[str]) -> list[str] | None:
    """A long option as it is usually typed; None if gcc has none of that name."""
    name, equals, value = word.partition("=")
    if takes_separate_value(name):
        value = value if equals else value_of(name, following)
        if name in _LONG_JOINED:
            return [_LONG_JOINED[name] + value]
        return [_LONG_WITH_VALUE[name], value]
    for pattern, short in _LONG_ALONE.items():
        if match := re.fullmatch(pattern, word):
            return [match.expand(short)]
    return None


def value_of(option: str, following: Iterator[str]) -> str:
    value = next(following, None)
    if value is None:
        raise UsageError(f"{option} needs a value", f"Write it after {option}.")
    return value


def expanded(words: Iterable[str], read: list[Path], depth: int = 0) -> Iterator[str]:
    """The words, with those of its file for each `@FILE`. The files are added to `read`."""
    for word in words:
        if not word.startswith("@") or (os.path.exists(word) and not os.path.exists(word[1:])):
            yield word
            continue
        if depth > _DEEPEST:
            raise UsageError(f"{word} includes itself", "Remove it from the file.")
        read.append(Path(word[1:]))
        yield from expanded(_words_in(read[-1]), read, depth + 1)


def _words_in(path: Path) -> list[str]:
    try:
        return shlex.split(path.read_text("utf-8-sig", "surrogateescape"))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}", "Check the path.") from error
    except ValueError as error:
        raise UsageError(f"cannot read the flags in {path}: {error}", "Check the quotes.") from None
