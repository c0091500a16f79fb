"""What `execve` does: maps a program and its interpreter, and builds the first stack."""

import os
from collections.abc import Sequence
from functools import lru_cache
from mmap import PROT_EXEC, PROT_READ, PROT_WRITE

from tracer.binary.elf import Image
from tracer.errors import TracerError, UsageError
from tracer.linux.fs.nodes import File
from tracer.linux.fs.policy import is_system_program
from tracer.linux.ids import Ids
from tracer.linux.mappings import Mappings, View
from tracer.linux.userspace import layout
from tracer.machine.instructions.identity import BASIC_FEATURES
from tracer.machine.memory import PAGE, page_down, page_up

_PIE_BASES = {4: 0x5655_5000, 8: 0x5555_5555_4000}
_PLATFORMS = {4: b"i686\0", 8: b"x86_64\0"}
_LARGEST_KEPT = 4 << 20
_kept_image = lru_cache(maxsize=24)(Image)
_LOWEST_ADDRESS = 0x1000
_MINSIGSTKSZ = 3632
"""As on a processor with AVX-512, so that programs set aside what they would natively."""


def image_of(file: File) -> Image:
    """Most programs load the same few of the system's files, which are parsed once."""
    is_common = file.host and is_system_program(file.host) and file.size < _LARGEST_KEPT
    return (_kept_image if is_common else Image)(file.read(0, file.size), file.name)


def map_image(mappings: Mappings, image: Image, file: File, is_program: bool) -> int:
    """Map the segments where Linux does without address randomisation. Gives the bias."""
    memory = mappings.memory
    low = page_down(min(segment.address for segment in image.segments))
    size = page_up(max(segment.address + segment.size for segment in image.segments)) - low
    start: int | None = low
    if image.relocatable:
        start = _PIE_BASES[image.arch.word] if is_program else mappings.find_room(size)
    if start is None or start < _LOWEST_ADDRESS or not memory.is_free(start, size):
        raise TracerError(
            f"{image.name} asks for addresses that tracer cannot give it",
            "Link it at the usual addresses, with less static data.",
        )
    bias = start - low
    for segment in image.segments:
        address = segment.address + bias
        first, lead = page_down(address), address % PAGE
        memory.map(first, page_up(lead + segment.size), segment.protection)
        if segment.file_size:
            # The file shows through to the ends of its pages, except where .bss begins.
            end = segment.offset + segment.file_size
            end = end if segment.size > segment.file_size else page_up(end)
            memory.poke(first, memoryview(image.data)[segment.offset - lead : end])
            last = page_up(address + segment.file_size)
            mappings.add(View(first, last, file, segment.offset - lead, segment.protection))
    if is_program:
        mappings.start_heap(start + size)
    return bias


def auxiliary_vector(
    image: Image, bias: int, interpreter_bias: int, entry: int, ids: Ids
) -> dict[int, int]:
    """The entries that point to nothing on the stack, by the AT_* numbers of <elf.h>."""
    headers = image.program_headers
    program = {3: headers.address + bias, 4: headers.entry_size, 5: headers.entries, 9: entry}
    identity = {11: ids.user, 12: ids.user, 13: ids.user_group, 14: ids.user_group}
    machine = {6: PAGE, 16: BASIC_FEATURES, 17: 100, 26: 0, 51: _MINSIGSTKSZ}
    return program | identity | machine | {7: interpreter_bias, 8: 0, 23: 0}


def build_stack(
    mappings: Mappings,
    executable: bool,
    strings: tuple[Sequence[str], ...],
    auxiliary: dict[int, int],
    random: bytes,
) -> int:
    """Lay out arguments, environment and path as the ABI says (AMD64 3.4.1). Gives the sp."""
    memory, word = mappings.memory, mappings.memory.arch.word
    start, end = mappings.stack
    arguments, environment, path = (
        [os.fsencode(text) + b"\0" for text in part] for part in strings
    )
    pieces = [random, _PLATFORMS[word], *arguments, *environment, *path]
    addresses = [end - word - sum(map(len, pieces))]
    for piece in pieces[:-1]:
        addresses.append(addresses[-1] + len(piece))
    random_at, platform_at, *pointers, name_at = addresses
    auxiliary = auxiliary | {25: random_at, 15: platform_at, 31: name_at, 0: 0}
    words = [len(arguments), *pointers[: len(arguments)], 0, *pointers[len(arguments) :], 0]
    words += [value & memory.arch.mask for entry in auxiliary.items() for value in entry]
    sp = (random_at - word * len(words)) & -16
    if end - sp > (end - start) // 2:
        raise UsageError(
            "the arguments and the environment take more than half of the stack",
            "Raise --stack-size.",
        )
    memory.map(start, end - start, PROT_READ | PROT_WRITE | PROT_EXEC * executable)
    memory.poke(random_at, b"".join(pieces))
    memory.poke(sp, layout(f"{len(words)}W", word).pack(*words))
    return sp
