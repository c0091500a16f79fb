"""What tracer says on stderr."""

import sys

from tracer.text import printable


def tell(message: str) -> None:
    """Say something on stderr."""
    for line in f"tracer: {message}".splitlines():
        print(printable(line), file=sys.stderr)


def show_diagnostics(text: str) -> None:
    """The compiler's words as it wrote them; it quotes source, so escapes are spelled out."""
    for line in text.splitlines():
        print("\t".join(map(printable, line.split("\t"))), file=sys.stderr)
