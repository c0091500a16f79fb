"""Names the user's files so that the program is the same wherever they lie."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from tracer.build.flags import INCLUDE_DIRECTORIES, INCLUDE_FILES, Flag
from tracer.build.toolchain import WORKING_DIRECTORY

_PATH_OPTIONS = (*INCLUDE_DIRECTORIES, *INCLUDE_FILES, "-L", "-B", "-T", "-MF", "--sysroot")
_INCLUDE_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
# The directory of an absolute path: alone, after an option such as -L or -iprefix, or in a list.
_HOST_DIRECTORY = re.compile(r"(^|[=,@]|(?:^|,)-(?:[A-Z]|i[a-z]+))(/[^,=]*/)")
_SYSTEM = ("/usr/", "/lib/", "/lib32/", "/lib64/")
_MAKE_WORD = re.compile(r"(?:\\[ #]|\S)+")


class SourceNames:
    """Maps paths as the user typed them to names relative to the sources' common directory."""

    def __init__(self, sources: Sequence[Path], flags: Sequence[Flag], compiler: str) -> None:
        directories = [os.path.abspath(source.parent) for source in sources]
        self.root = os.path.commonpath(directories) if directories else os.getcwd()
        self._prefixes = {"./": ""}
        # The headers of a compiler in someone's home are named as the system's would be.
        installation = Path(shutil.which(compiler) or "/").resolve().parent.parent
        if (installation / "lib/gcc").is_dir() or (installation / "lib/clang").is_dir():
            for prefix in {f"{installation}/", f"{installation}/bin/../"} - {"//"}:
                if not prefix.startswith(_SYSTEM):
                    self._prefixes[prefix] = "/usr/"
        for directory in (*_searched(flags), *(source.parent for source in sources)):
            name = self._name_of(directory)
            # The second spelling comes from `#include "./header.h"`.
            for prefix in (f"{argument(directory)}/", f"{argument(directory)}/./"):
                self._prefixes[prefix] = "" if name == "." else f"{name}/"

    def alias(self, directory: Path, original: Path) -> None:
        """Give the files in `directory` the names of those in `original`."""
        self._prefixes[f"{directory}/"] = self._prefixes[f"{argument(original)}/"]

    def name(self, typed: str) -> str:
        """How debug information spells a path that the compiler opened."""
        prefix = max(filter(typed.startswith, self._prefixes), key=len, default="")
        return self._prefixes.get(prefix, "") + typed.removeprefix(prefix)

    def compiler_flags(self) -> list[str]:
        # gcc tries the last map first, so the longest prefix goes last.
        maps = [(WORKING_DIRECTORY, "."), *sorted(self._prefixes.items(), key=lambda m: len(m[0]))]
        return [
            f"-f{use}-prefix-map={old}={new}" for old, new in maps for use in ("debug", "macro")
        ]

    def assembler_flags(self, source: Path) -> list[str]:
        """The assembler maps a source's directory, which has no final slash, and not its path."""
        typed = argument(source)
        old, new = os.path.dirname(typed), os.path.dirname(self.name(typed))
        return [f"-fdebug-prefix-map={old}={new}"] if old != new else []

    def portable(self, flag: Flag) -> Flag:
        """The flag without a host path."""
        if flag.value and flag.option in _PATH_OPTIONS:
            return Flag(flag.option, self._name_of(Path(flag.value)))
        if flag.option == "-D":
            return flag
        option, value = (word and _HOST_DIRECTORY.sub(r"\1", word) for word in flag)
        return Flag(option or "", value)

    def _name_of(self, path: Path) -> str:
        absolute = Path(os.path.abspath(path))
        inside = absolute.is_relative_to(self.root)
        return str(absolute.relative_to(self.root)) if inside else absolute.name


def _searched(flags: Sequence[Flag]) -> Iterator[Path]:
    """The directories, other than the system's, in which the compiler may find a header."""
    others = [d for name in _INCLUDE_VARIABLES for d in os.environ.get(name, "").split(":") if d]
    for option, value in flags:
        if value and option in INCLUDE_DIRECTORIES:
            yield Path(value)
            # gcc resolves the links in the path of a system header.
            others.append(os.path.realpath(value))
        elif value and option in INCLUDE_FILES:
            yield Path(value).parent
        elif option.startswith(("-Wp,", "-Xpreprocessor", "--sysroot", "-isysroot", "-iprefix")):
            others += re.findall(r"(?:^|[=,]|-I)(/[^,=]+)", value or option)
    yield from (Path(other) for other in others if not f"{other}/".startswith(_SYSTEM))


def hide_profile_directory(program: Path, scratch: Path) -> None:
    """`--coverage` builds in the path of each counter file, and no prefix map applies to it."""
    data, old = program.read_bytes(), os.fsencode(scratch)
    if old in data:
        counters = re.escape(old) + rb"(?=/[^\0]*\.gcda\0)"
        program.write_bytes(re.sub(counters, b"/tmp".ljust(len(old), b"/"), data))


def argument(path: Path) -> str:
    """A path that gcc cannot mistake for an option or a response file."""
    return f"./{path}" if str(path).startswith(("-", "@")) else str(path)


def normalised(flag: Flag) -> Flag:
    """The flag with its directory spelled the way that `SourceNames` expects."""
    if flag.value and flag.value != "-" and flag.option in INCLUDE_DIRECTORIES + INCLUDE_FILES:
        return Flag(flag.option, argument(Path(flag.value)))
    return flag


def prerequisites(rule: Path) -> list[str]:
    """The files in a rule that `gcc -MMD` wrote. Plain assembly gets none."""
    text = os.fsdecode(rule.read_bytes()) if rule.exists() else ""
    words = _MAKE_WORD.findall(text.replace("\\\n", " ").partition("\n")[0].partition(": ")[2])
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]
