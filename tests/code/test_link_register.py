"""The model fits a machine whose call leaves the return address in a register."""

import pytest

from tracer.arch import Arch
from tracer.code import instructions, module
from tracer.code.prologue import Duty
from tracer.targets.conventions import Convention
from tracer.targets.effects import Constant, Effect, Flow, Instruction, Memory, Op, Register
from tracer.targets.target import Target

NAMES = "a0", "a1", "s1", "ra", "sp", "s0"
A0, S1, RA, SP, S0 = (Register(name, 4) for name in NAMES if name != "a1")
ARCH = Arch("toy", 4, 0, NAMES, NAMES, ("s0", "s1"), "pc", "sp", "s0")
CALLEE = 0x900


def add(target, source, amount):
    return {"effects": (Effect(Op.ADD, target, (source, Constant(amount))),)}


def copy(target, source):
    return {"effects": (Effect(Op.COPY, target, (source,)),)}


def word(offset):
    return Memory("sp", offset, 4)


CODE = [
    add(SP, SP, -32),
    copy(word(28), RA),
    copy(word(24), S0),
    copy(word(20), S1),
    add(S0, SP, 32),
    add(A0, SP, 4),
    copy(RA, Constant(28)) | {"flow": Flow.CALL, "destination": Constant(CALLEE)},
    copy(RA, word(28)),
    copy(S0, word(24)),
    copy(S1, word(20)),
    add(SP, SP, 32),
    {"effects": (), "flow": Flow.RETURN, "destination": RA},
]


class Toy(Target):
    longest_instruction = 4
    link_register = "ra"
    result_registers = ("a0",)

    def lift(self, code, address):
        fields = CODE[address // 4]
        writes = {e.target.name for e in fields["effects"] if isinstance(e.target, Register)}
        return Instruction(address, 4, "", reads={}, writes=frozenset(writes), **fields)

    def conventions(self):
        return [Convention("toy", ARCH.callee_saved, ("a0", "a1"))]

    disassemble = fitting_conventions = direct_calls = None


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(instructions, "target_of", Toy)
    return module.Code(ARCH, lambda *_: b"").function(0, 4 * len(CODE))


def test_stack_pointer(model):
    assert [model.sp_at(pc, 1000) for pc in (0, 4, 24, 28, 44)] == [1000, 968, 968, 968, 1000]
    assert model.resting_sp == -32


def test_linkage(model):
    assert (model.return_address, model.saves) == (-4, {"s0": -8, "s1": -12})
    assert model.value_in(44, "ra").kind == "return_address"
    duties = [step.duty for step in model.prologue.values()]
    assert duties == [Duty.RESERVE, Duty.SAVE, Duty.SAVE, Duty.SAVE]
    assert {pc: step.duty for pc, step in model.epilogue.items()} == {
        40: Duty.FREE,
        44: Duty.RETURN,
    }


def test_calls_and_escapes(model):
    assert [call.target for call in model.calls] == [CALLEE]
    assert ("address", 24, -28) in [access[:3] for access in model.accesses]
