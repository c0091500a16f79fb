"""The lint that keeps instruction sets out of the analyses."""

import pytest

from scripts.neutral import faults


@pytest.mark.parametrize(
    "line",
    [
        "saved = name == 'rbp'",
        "text = f'saves ebx in {name}'",
        "wide = name.startswith('xmm')",
        "moves = kind in ('movss', 'lea')",
        "calls = instruction.mnemonic == 'call'",
        "place = model.RSP",
        "from tracer.targets.x86 import decoding",
        "import capstone",
    ],
)
def test_a_register_or_a_mnemonic_is_found(line):
    assert list(faults(line))


def test_docstrings_and_plain_words_pass():
    assert not list(faults('"""As `[ebp-4]`."""\nkind = "push" if instruction.pushes else "call"'))
