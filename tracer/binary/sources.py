"""Finds the source files of a program that was built elsewhere."""

from pathlib import Path

from tracer.binary.elf import Image


def find_sources(image: Image, path: Path) -> dict[str, Path]:
    return {}
