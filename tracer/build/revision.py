"""A git revision's files in a directory of their own. The work tree and the index are only read."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from tracer.errors import TracerError

_SUBMODULE = "160000"


@dataclass(frozen=True)
class Revision:
    name: str
    """As the user typed it."""
    tree: str
    work_tree: Path

    @classmethod
    def find(cls, name: str, file: Path) -> "Revision | None":
        """The revision of that name in the repository that holds a file, if there is one."""
        directory = file.absolute().parent
        if not shutil.which("git") or not directory.is_dir():
            return None
        try:
            top = _git(directory, "rev-parse", "--show-toplevel")
            tree = _git(directory, "rev-parse", "--verify", "--end-of-options", f"{name}^{{tree}}")
        except TracerError:
            return None
        return cls(name, tree.strip(), Path(top.removesuffix("\n")).resolve())


@dataclass(frozen=True)
class Checkout:
    """A revision's files, with links to those that git does not track, such as a `config.h`."""

    revision: Revision
    root: Path
    tracked: set[Path] = field(default_factory=set)
    """The files of the work tree that the revision's take the place of."""

    def path(self, path: Path) -> Path:
        """What stands for a file or directory of the work tree. Any other stands for itself."""
        real = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        top = self.revision.work_tree
        return self.root / real.relative_to(top) if real.is_relative_to(top) else path

    def lacks(self, path: Path) -> bool:
        """Whether a file has been added to git since the revision."""
        return path.resolve() in self.tracked and not self.path(path).exists()


@contextmanager
def checked_out(revision: Revision) -> Iterator[Checkout]:
    with tempfile.TemporaryDirectory(prefix="tracer-") as scratch:
        checkout = Checkout(revision, Path(scratch).resolve() / "tree")
        _export(revision.work_tree, revision.tree, checkout)
        yield checkout


def _export(work_tree: Path, tree: str, checkout: Checkout) -> None:
    """`git archive` would leave out the files that are marked `export-ignore`."""
    root, index = checkout.path(work_tree), checkout.root.with_name("index")
    root.mkdir(parents=True, exist_ok=True)
    index.unlink(missing_ok=True)
    plain = "-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false"
    _git(work_tree, *plain, "read-tree", "--no-recurse-submodules", tree, index=index)
    _git(work_tree, *plain, "checkout-index", "--all", f"--prefix={root}/", index=index)
    for entry in _names(work_tree, "ls-tree", "-r", "-z", tree):
        mode, _, commit, name = entry.replace("\t", " ", 1).split(" ", 3)
        if mode == _SUBMODULE and (work_tree / name / ".git").exists():
            _export(work_tree / name, commit, checkout)
    checkout.tracked.update(work_tree / name for name in _names(work_tree, "ls-files", "-z"))
    # Each file is linked by itself: through a linked directory, `..` would lead to today's files.
    for name in _names(work_tree, "ls-files", "-z", "--others"):
        own, link = work_tree / name, root / name
        # The revision may have a file where the work tree has a directory.
        if not os.path.lexists(link) and not any(map(_is_no_directory, link.parents)):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(checkout.path(own.resolve()) if own.is_symlink() else own)


def _is_no_directory(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def _names(directory: Path, *words: str) -> list[str]:
    return _git(directory, *words).split("\0")[:-1]


def _git(directory: Path, *words: str, index: Path | None = None) -> str:
    # A hook's environment names the repository that called it, which may not be this one.
    ours = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    environment |= {"GIT_INDEX_FILE": str(index)} if index else {}
    result = subprocess.run(
        ["git", *words],
        cwd=directory,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if result.returncode:
        problem = result.stderr.decode(errors="backslashreplace").strip()
        raise TracerError(
            f"git cannot give the revision's files in {directory}: {problem}",
            "Fetch the revision, with its submodules, and try again.",
        )
    return os.fsdecode(result.stdout)
