"""Runs the guest's instructions for the kernel, and answers the compiled hooks' questions."""

from collections import deque
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from mmap import PROT_EXEC, PROT_READ, PROT_WRITE

from tracer.binary.elf import Image
from tracer.errors import LimitError, TracerError
from tracer.linux.monitor import SYSCALL_VECTOR
from tracer.linux.world import Outcome
from tracer.machine.cpu import Cpu
from tracer.machine.emulator import INVALID_INSTRUCTION
from tracer.machine.instructions import special
from tracer.machine.memory import EXECUTED, PAGE, BadAddress
from tracer.machine.stops import Cause, Stop
from tracer.notices import Notice, Notices
from tracer.record import buffers
from tracer.record._hooks import Hooks
from tracer.record.engine import Engine, Halt, new_planner, pointers
from tracer.record.events import BATCHES_KEPT, Detail, Kind, Sink, Store, Via
from tracer.record.extents import Extent
from tracer.record.functions import Directory, Place
from tracer.record.recording import Catalog, Function, Recording, is_thunk
from tracer.record.stacks import Stacks

DEFAULT_MAX_STEPS = 2_000_000_000
HOT_AFTER = 10_000
"""The runs of a block after which a quicker translation pays for itself."""

_SLICE = 1 << 20
"""Steps between two looks at the progress line and at Ctrl-C."""
_LONGEST_INSTRUCTION = 15
_SYSTEM_CALL_STEPS = 200
"""A system call takes at least as long as this many steps."""
_FEWEST_SYSTEM_CALLS = 1_000_000
_SYSCALL, _OLD_SYSCALL = Stop(Cause.SYSCALL), Stop(Cause.INTERRUPT, SYSCALL_VECTOR)
_DEADLINE = Stop(Cause.DEADLINE)
_AT_SYSCALL, _AT_INTERRUPT, _AT_DEADLINE = map(int, (Halt.SYSCALL, Halt.INTERRUPT, Halt.DEADLINE))


@dataclass(frozen=True)
class Settings:
    """What to record."""

    detail: Detail = Detail.WRITES
    max_steps: int = DEFAULT_MAX_STEPS
    user: tuple[str, ...] = ()
    """Patterns for the functions or libraries that count as user code too."""
    not_user: tuple[str, ...] = ()


class Recorder:
    """A `Monitor` that sends events to `sink`. `poll` is called often, and may end the run."""

    def __init__(
        self,
        cpu: Cpu,
        settings: Settings,
        catalog: Catalog,
        sink: Sink,
        poll: Callable[[int], None],
    ) -> None:
        self.failure: BaseException | None = None
        self._cpu, self._memory = cpu, cpu.memory
        self._sink, self._poll = sink, poll
        # Besides those that a sink may keep, one is being filled and one is being handed on.
        self._buffers = deque(buffers.Buffer(will_fill=n > 0) for n in range(BATCHES_KEPT + 2))
        self._planner = new_planner(cpu.arch.word)
        self._hooks = Hooks(
            self,
            self._planner,
            settings.detail,
            cpu.arch.word,
            pointers(cpu, self._buffers[0].address),
        )
        self._hooks.limit, self._hooks.hot_after = settings.max_steps, HOT_AFTER
        self._engine = Engine(cpu, self._hooks.callbacks(), settings.detail)
        self._directory = Directory(cpu.memory, settings.user, settings.not_user)
        self._stacks = Stacks(cpu.memory, self._hooks, catalog.stacks)
        self._functions: dict[Function, int] = {}
        self._catalog = catalog
        self._thread = self._next_pause = self._system_calls = 0
        self._waiting: dict[int, tuple[int, int]] = {}
        self._writer = Store.KERNEL
        self.lacks_hook = self._engine.lacks_hook
        cpu.memory.before_code_change = self._drop_code
        cpu.memory.before_discard = self._stacks.zeroed
        cpu.memory.before_unmap = self._stacks.unmapped
        if settings.detail is not Detail.FRAMES:
            cpu.memory.before_write = self._record_write

    # The kernel's side: see Monitor.

    @property
    def steps(self) -> int:
        return self._hooks.steps

    def run(self, deadline: int) -> Stop:
        hooks = self._hooks
        while True:
            if hooks.steps >= self._next_pause:
                self._pause()
            if self._memory.stale:
                self._engine.refresh_pages()
            halt = hooks.run(deadline if deadline < self._next_pause else self._next_pause)
            if self.failure is not None:
                raise self.failure
            if halt == _AT_SYSCALL or (halt == _AT_INTERRUPT and hooks.number == SYSCALL_VECTOR):
                self._system_calls += 1
                self._next_pause -= _SYSTEM_CALL_STEPS
                return _SYSCALL if halt == _AT_SYSCALL else _OLD_SYSCALL
            if halt == _AT_DEADLINE and hooks.steps >= deadline:
                return _DEADLINE
            if stop := self._handle(halt, hooks.number):
                return stop

    def library_calls(self) -> list[str]:
        return [self._catalog.functions[index].name for index in self._hooks.library_calls()]

    def loaded(self, image: Image, bias: int, user: bool) -> None:
        self._catalog.modules.append(self._directory.add(image, bias, user))

    def stack_created(self, kind: str, block: range, top: int) -> None:
        if block.start < top and self._memory.allows(block.start, top - block.start, 0):
            self._stacks.add(Extent(kind, block.start, block.stop), top)

    def thread_selected(self, thread: int) -> None:
        top, sp = self._hooks.chain()
        if top and thread == self._thread:
            return
        if top:
            self._waiting[self._thread] = top, sp
        self._stacks.leave(sp)
        self._thread, self._stacks.current = thread, None
        top, sp = self._waiting.pop(thread, (0, 0))
        self._hooks.select(thread, top, sp)
        if not top:
            self._enter(Via.START)

    def thread_exited(self) -> None:
        self._hooks.leave_all(Via.EXIT)

    def handler_entered(self) -> None:
        if self._stacks.is_overrun_by_signal(self._hooks.chain()[1], self._cpu.sp):
            self._stacks.overflow(self._thread, self.steps, self._cpu.pc, self._cpu.sp)
        self._enter(Via.SIGNAL)

    def handler_returned(self) -> None:
        self._hooks.return_from_handler()

    def wrote_output(self, descriptor: int, data: bytes) -> None:
        most = self._hooks.largest_payload
        for start in range(0, len(data), most):
            self._hooks.note(Kind.OUTPUT, descriptor, 0, 0, bytes(data[start : start + most]))

    def finish(self, outcome: Outcome, notices: list[Notice]) -> Recording:
        """Close every open frame and hand on the last events."""
        hooks, cpu = self._hooks, self._cpu
        hooks.leave_all(Via.EXIT)
        chains = [(thread, *chain) for thread, chain in self._waiting.items()]
        chains += [hooks.take_suspended(stack.handle) for stack in self._stacks.all]
        for thread, top, sp in chains:
            hooks.select(thread, top, sp)
            hooks.leave_all(Via.EXIT)
        reached = self._functions.items()
        self._catalog.functions[:] = [replace(f, reach=hooks.reach(at)) for f, at in reached]
        hooks.flush()
        if self.failure is not None:
            raise self.failure
        overflows = Notices()
        for overflow in self._catalog.stacks.overflows:
            overflows.add(*astuple(overflow.notice))
        return Recording(
            outcome=outcome,
            steps=hooks.steps,
            thread=self._thread,
            pc=cpu.pc,
            registers={name: cpu[name] for name in cpu.arch.registers},
            notices=(*notices, *self._directory.notices, *overflows),
        )

    # The hooks' side.

    def on_batch(self, rows: int, payload_size: int) -> int:
        if rows:
            self._sink(self._buffers[0].batch(rows, payload_size))
            self._buffers.rotate()
        return self._buffers[0].address

    def describe_block(self, address: int, size: int) -> tuple[int, int, bool]:
        writable = bool(self._memory.flags_at(address) & PROT_WRITE)
        if writable or not self._directory.has_file(address):
            self._catalog.code[address] = self._memory.peek(address, size)
        place, owner = self._directory.describe(address)
        if place & Place.IN_USER_CODE:
            self._catalog.note_run(address, address + size)
        return place, owner, writable

    def function_at(self, address: int, _: int) -> int:
        function = self._directory.callee(address)
        if function not in self._functions:
            index = len(self._functions)
            self._catalog.functions.append(function)
            traits = function.user, is_thunk(function)
            self._functions[function] = self._hooks.new_function(index, *traits)
        return self._functions[function]

    def stack_at(self, sp: int, before: int) -> int:
        self._stacks.leave(before)
        stack = self._stacks.holding(sp)
        self._engine.refresh_pages()
        return stack.handle if stack else 0

    def on_stack_outgrown(self, lowest: int, highest: int) -> None:
        self._stacks.grow(lowest, highest)
        self._engine.refresh_pages()

    def on_other_stack(self, step: int, _: int) -> None:
        self._stacks.mark(step)

    def on_overflow(self, step: int, sp: int) -> None:
        self._stacks.overflow(self._thread, step, self._hooks.overflow_pc, sp)
        self._engine.refresh_pages()

    def holds_word(self, address: int, value: int) -> bool:
        word = self._cpu.arch.word
        is_mapped = self._memory.allows(address, word, PROT_READ)
        return is_mapped and self._memory.read_word(address) == value

    def on_host_left(self, frame: int, _: int) -> None:
        self._stacks.host_left(frame)

    def on_misaligned(self, address: int, _: int) -> None:
        self._planner.seams.add(address)

    def on_makecontext(self, *_: int) -> None:
        """`uc_stack` follows two words of the `ucontext_t` that is the first argument."""
        cpu, read, word = self._cpu, self._memory.read_word, self._cpu.arch.word
        try:
            context = cpu["rdi"] if word == 8 else read(cpu.sp + word)
            start, size = read(context + 2 * word), read(context + 4 * word)
        except BadAddress:
            return
        if size and self._memory.allows(start, size, PROT_WRITE):
            running = self._hooks.chain()
            stack = self._stacks.add(Extent("coroutine", start, start + size), start + size)
            thread, top, sp = self._hooks.take_suspended(stack.handle)
            if top:
                self._hooks.select(thread, top, sp)
                self._hooks.leave_all(Via.UNWIND)
                self._hooks.select(self._thread, *running)
            self._engine.refresh_pages()

    def _pause(self) -> None:
        self._poll(self.steps)
        self._next_pause = self.steps + _SLICE
        # An endless loop of system calls would take hours to reach the limit on steps.
        most = max(self._hooks.limit // _SYSTEM_CALL_STEPS, _FEWEST_SYSTEM_CALLS)
        if self._system_calls > most:
            raise _endless(f"{most:,} system calls")

    def _handle(self, halt: int, number: int) -> Stop | None:
        """Deal with what stopped the engine; the kernel has to if a `Stop` results."""
        pc = self._cpu.pc
        match halt:
            case Halt.INTERRUPT:
                self._cpu.forget_exception()
                fault = Stop(Cause.INTERRUPT, number)
                return special.confirm(self._cpu, self._instruction(), fault)
            case Halt.PAGE_FAULT:
                fault = Stop(Cause.PAGE_FAULT, number, self._cpu.emulator.fault_address.value)
                return special.confirm(self._cpu, self._instruction(), fault)
            case Halt.SPECIAL:
                return self._run_special()
            case Halt.NEEDS_HOOKS:
                self._engine.add_hooks()
            case Halt.RETRANSLATE:
                self._drop_code(pc, pc + number)
            case Halt.HOT:
                self._engine.streamline(pc, pc + number)
            case Halt.LIMIT:
                raise _endless(f"{self._hooks.limit:,} steps")
            case Halt.ENGINE_ERROR if number == INVALID_INSTRUCTION:
                return special.reject(self._cpu, self._instruction())
            case Halt.ENGINE_ERROR:
                raise TracerError(f"Unicorn stopped at {pc:#x} with status {number}")
        return None

    def _run_special(self) -> Stop | None:
        instruction = self._instruction()
        verdict = None
        self._writer = Store.CPU
        try:
            verdict = special.execute(self._cpu, instruction)
        finally:
            self._writer = Store.KERNEL
            if verdict is special.Verdict.PROCEED:
                self._hooks.proceed()
            else:
                self._hooks.abandon()
        if verdict is special.Verdict.DONE:
            self._cpu.pc += len(instruction.code)
        return verdict if isinstance(verdict, Stop) else None

    def _instruction(self) -> special.Instruction:
        code = self._memory.peek(self._cpu.pc, _LONGEST_INSTRUCTION)
        mnemonic, size = self._planner.identify(code)
        return special.Instruction(mnemonic, code[:size] if size else code, self.steps)

    def _enter(self, via: Via) -> None:
        self._hooks.enter(via, *self._directory.describe(self._cpu.pc))

    def _record_write(self, address: int, data: bytes) -> None:
        self._hooks.write(address, bytes(data), self._writer)

    def _drop_code(self, start: int, end: int) -> None:
        self._hooks.forget(start, end)
        for page in range(start & -PAGE, end, PAGE):
            if self._memory.allows(page, 1, PROT_EXEC | EXECUTED):
                self._cpu.emulator.drop_code(max(page, start), min(page + PAGE, end))


def _endless(after: str) -> LimitError:
    return LimitError(
        f"the program was still running after {after}",
        "If it is meant to run that long, raise --max-steps.",
    )
