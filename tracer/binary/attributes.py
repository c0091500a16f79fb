"""What an ARM file says of the processor that it needs (Addenda to the Arm ABI, 3.3)."""

from contextlib import suppress
from io import BytesIO
from itertools import islice
from typing import Any

# The values of Tag_CPU_arch.
ARMV8_M = 16, 17
_M_ARCHITECTURES = 11, 12, 13, *ARMV8_M
_ARMV8_1_M = 21
_MOST_VENDORS = 16


def arm_attributes(data: bytes) -> dict[str, Any]:
    """By pyelftools' names. It stops at a tag that it does not know, and those come late."""
    from elftools.elf.elffile import ELFFile

    found = {}
    # pyelftools meets damage, and a missing section, with errors of any class.
    with suppress(Exception):
        section: Any = ELFFile(BytesIO(data)).get_section_by_name(".ARM.attributes")
        # A subsection whose length is 0 would come back for ever.
        vendors = islice(section.iter_subsections(), _MOST_VENDORS)
        scopes = next(v for v in vendors if v["vendor_name"] == "aeabi").iter_subsubsections()
        for each in next(scopes).iter_attributes():
            found[each.tag] = each.value
    return found


def other_processor(attributes: dict[str, Any], entry: int) -> str:
    """What the code is for, unless that is a Cortex-M of ARMv6-M to ARMv8-M."""
    version, profile = attributes.get("TAG_CPU_ARCH"), attributes.get("TAG_CPU_ARCH_PROFILE")
    if version == _ARMV8_1_M:
        return "ARMv8.1-M"
    # With no attributes, all that tells is whether it starts in Thumb state.
    is_m = entry & 1 if version is None else profile == ord("M") or version in _M_ARCHITECTURES
    return "" if is_m else "ARM processors other than Cortex-M"
