"""Names for a project's files that are the same on every machine, and tell nothing of this one."""

import os
import re
from functools import cache
from pathlib import Path

_PATH_MAX = 4096
_TOPS = (".git", "tracer.toml")
_BUILD_FILES = ("CMakeLists.txt", "meson.build", "configure", "Makefile", "GNUmakefile")
_ABSOLUTE = re.compile(r"""(?:^|(?<=[\s'"`(=,:])|(?<=^-\w))/(?!/)[^\s'"`(),:;]+""")
_SYSTEM_HEADER = re.compile(r"/usr/(include|lib)/")
_SYSTEM = re.compile(r"/(bin|dev|etc|lib(32|64)?|proc|sbin|sys|usr)(/|$)|/tmp/?$")


@cache
def project_name(file: str, directory: str = "") -> str:
    """A source file, relative to the top of its project. The compiler ran in `directory`."""
    path = Path(os.path.normpath(os.path.join(directory, file)))
    if not path.is_absolute():
        # A prefix map has made it so.
        return re.sub(r"^(\.\./)+", "", str(path))
    if _SYSTEM_HEADER.match(str(path)):
        return str(path)
    for top in (_top_of(path.parent), directory):
        if top and top != "/" and path.is_relative_to(top):
            return str(path.relative_to(top))
    return path.name


def without_paths(text: str) -> str:
    """Shortens each absolute path that is not the system's to `…/name`."""
    done = 0
    while match := _ABSOLUTE.search(text, done):
        start, done = match.span()
        if not _SYSTEM.match(match[0]):
            # A path goes on past a space for as long as it names a directory.
            slashes = (n for n in range(done, min(len(text), start + _PATH_MAX)) if text[n] == "/")
            cut = max((n for n in slashes if os.path.isdir(text[start:n])), default=None)
            rest = text[cut + 1 :] if cut else Path(match[0]).name + text[done:]
            text, done = f"{text[:start]}…/{rest}", start + 2
    return text


@cache
def _top_of(directory: Path) -> str | None:
    """The nearest work tree or configuration, or else the outermost directory with a build file."""
    above = [str(each) for each in (directory, *directory.parents)]
    for names, order in (_TOPS, above), (_BUILD_FILES, above[::-1]):
        for each in order:
            if any(os.path.exists(os.path.join(each, name)) for name in names):
                return each
    return None
