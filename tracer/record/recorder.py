"""Runs the guest's instructions for the kernel, and answers the compiled hooks' questions."""

from dataclasses import replace
from mmap import PROT_READ, PROT_WRITE

from tracer.binary.debugfiles import HostImage
from tracer.binary.elf import Image
from tracer.errors import TracerError
from tracer.linux.monitor import SYSCALL_VECTOR, Heaps, Program
from tracer.linux.world import Outcome
from tracer.machine.emulator import INVALID_INSTRUCTION
from tracer.machine.instructions import special
from tracer.machine.memory import BadAddress, Memory
from tracer.machine.stops import Cause, Stop
from tracer.record.allocators import ALLOCATORS, Allocators
from tracer.record.engine import Halt
from tracer.record.events import Detail, Kind, Store, Via
from tracer.record.executions import Execution
from tracer.record.extents import Extent
from tracer.record.family import Family
from tracer.record.functions import Directory, Place
from tracer.record.objects import Objects
from tracer.record.probe import Paused
from tracer.record.recording import Recording
from tracer.record.run import SYSTEM_CALL_STEPS, Run, endless
from tracer.record.stacks import Stacks

_LONGEST_INSTRUCTION = 15
_SYSCALL, _OLD_SYSCALL = Stop(Cause.SYSCALL), Stop(Cause.INTERRUPT, SYSCALL_VECTOR)
_DEADLINE = Stop(Cause.DEADLINE)
_AT_SYSCALL, _AT_INTERRUPT, _AT_DEADLINE = map(int, (Halt.SYSCALL, Halt.INTERRUPT, Halt.DEADLINE))


class Recorder:
    """The `Monitor` of one execution."""

    def __init__(self, run: Run, family: Family, memory: Memory, execution: Execution) -> None:
        self.failure: BaseException | None = None
        self.cpu, self.memory, self.process = family.cpu, memory, execution.process
        self._run, self._family, self._execution = run, family, execution
        self._hooks, self._engine, self._planner = family.hooks, family.engine, family.planner
        self._catalog = execution.catalog
        self._index = run.add(execution)
        self._directory = Directory(memory, run.settings.user, run.settings.not_user)
        self._stacks = Stacks(memory, self._hooks, self._catalog.stacks)
        self._objects = Objects(memory, self._hooks)
        self._allocators = Allocators(self.cpu, memory, self._objects, self.library_calls)
        self._allocator_names: dict[int, str] = {}
        self._probe = run.settings.probe
        self._has_objects = run.settings.objects and run.settings.detail is Detail.STEPS
        self._hooks.has_full_steps = self._has_objects
        self._thread = execution.thread
        self._waiting: dict[int, tuple[int, int]] = {}
        self._writer = Store.KERNEL
        self._saved = family.blank
        self._last_seen: list[tuple[int, int, bytes]] = []
        """Its stacks, while another process that shares its memory may change them."""
        self.lacks_hook = self._engine.lacks_hook
        family.memories.append(memory)

    @classmethod
    def of_new_program(cls, run: Run, execution: Execution) -> "Recorder":
        family = run.new_family(execution)
        return cls(run, family, family.cpu.memory, execution)

    def begin(self) -> None:
        self._take_over()
        self._hooks.select(self._thread, 0, 0)

    # Changes of process

    def step_aside(self) -> None:
        self._hooks.flush()
        self._saved = self._hooks.save()
        self.memory.unobserve()
        if self.failure is not None:
            raise self.failure
        if self._run.settings.detail and self._family.memories.count(self.memory) > 1:
            self._last_seen = self._last_seen or self._stacks.contents()
            self._objects.remember()

    def _take_over(self) -> None:
        if self._run.current is self:
            return
        memory, hooks = self.memory, self._hooks
        progress = self._run.hand_to(self, hooks)
        self._family.use(memory)
        hooks.restore(self._saved, self)
        hooks.go_on_from(*progress)
        self._stacks.resume()
        self._objects.resume()
        memory.before_discard, memory.before_unmap = self._zeroed, self._unmapped
        if self._run.settings.detail is not Detail.FRAMES:
            memory.before_write = self._record_write

    def _inherit(self, parent: "Recorder", running: int, keeps_stack: bool) -> None:
        hooks, stacks, frames = self._hooks, self._stacks, self._execution.inherited
        self._directory = parent._directory.copy_for(self.memory)
        copies = stacks.inherit(parent._stacks)
        self._objects.inherit(parent._objects)

        def copy_chain(top: int) -> None:
            last = None
            for frame, identity, stack in hooks.frames(top):
                stacks.current = copy = copies.get(stack)
                if stack != last:
                    stacks.mark(self.steps)
                frames[hooks.inherit(frame, copy.handle if copy else 0)], last = identity, stack

        for top, sp in map(hooks.suspended, copies):
            if top:
                copy_chain(top)
                hooks.suspend(sp)
        copy_chain(running)
        stacks.inherit_hosts(parent._stacks, copies, frames)
        hooks.stand_as(parent._saved)
        if not keeps_stack:
            # The child may be given pointers into these frames, so they stay open.
            hooks.suspend(hooks.chain()[1])

    # The kernel's side: see Monitor.

    @property
    def steps(self) -> int:
        return self._hooks.steps

    def run(self, deadline: int) -> Stop:
        hooks, run = self._hooks, self._run
        self._family.check_new_code()
        while True:
            if hooks.steps >= run.next_pause:
                run.pause()
            if self.memory.stale:
                self._engine.refresh_pages()
            halt = hooks.run(deadline if deadline < run.next_pause else run.next_pause)
            if self.failure is not None:
                raise self.failure
            if halt == _AT_SYSCALL or (halt == _AT_INTERRUPT and hooks.number == SYSCALL_VECTOR):
                run.system_calls += 1
                run.next_pause -= SYSTEM_CALL_STEPS
                return _SYSCALL if halt == _AT_SYSCALL else _OLD_SYSCALL
            if halt == _AT_DEADLINE and hooks.steps >= deadline:
                return _DEADLINE
            if stop := self._handle(halt, hooks.number):
                return stop

    def forked(self, memory: Memory, pid: int, thread: int, keeps_stack: bool) -> "Recorder":
        if self._probe:
            self._probe.spawned(self._thread)
        process, running = self._run.next_process(), self._hooks.chain()[0]
        execution = replace(self._successor(), via="fork", process=process, pid=pid, thread=thread)
        execution.shares_memory = memory is self.memory
        child = Recorder(self._run, self._family, memory, execution)
        child.begin()
        child._inherit(self, running, keeps_stack)
        return child

    def replaced(self, program: Program, heaps: Heaps) -> "Recorder":
        execution = replace(
            self._successor(),
            arch=program.image.arch,
            program=program.image.name,
            arguments=program.arguments[1:],
            catalog=self._run.catalog_for(program),
            path=program.file.host,
        )
        successor = Recorder.of_new_program(self._run, execution)
        self.ended(Outcome("exec", 0), heaps)
        successor.begin()
        return successor

    def _successor(self) -> Execution:
        return replace(
            self._execution,
            via="exec",
            parent=self._index,
            step=self.steps,
            thread=self._thread,
            inherited={},
            shares_memory=False,
        )

    def library_calls(self) -> list[str]:
        return [self._catalog.functions[index].name for index in self._hooks.library_calls()]

    def loaded(self, image: Image, bias: int, user: bool) -> None:
        self._directory.add(image, bias, user, self._catalog.modules)
        if user and isinstance(image, HostImage):
            self._catalog.paths[image.data] = str(image.path)

    def stack_created(self, kind: str, block: range, top: int) -> None:
        if self._probe and kind == "thread":
            self._probe.spawned(self._thread)
        if block.start < top and self.memory.allows(block.start, top - block.start, 0):
            self._stacks.add(Extent(kind, block.start, block.stop), top)

    def thread_selected(self, thread: int) -> None:
        self._take_over()
        self._select(thread)
        if self._last_seen:
            self._stacks.catch_up(self._last_seen, self.cpu.sp)
            self._objects.catch_up()
            self._last_seen = []

    def _select(self, thread: int) -> None:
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
        if self._stacks.is_overrun_by_signal(self._hooks.chain()[1], self.cpu.sp):
            self._stacks.overflow(self._thread, self.steps, self.cpu.pc, self.cpu.sp)
        self._enter(Via.SIGNAL)

    def handler_returned(self) -> None:
        self._hooks.return_from_handler()

    def wrote_output(self, descriptor: int, data: bytes) -> None:
        most = self._hooks.largest_payload
        for start in range(0, len(data), most):
            self._hooks.note(Kind.OUTPUT, descriptor, 0, 0, bytes(data[start : start + most]))

    def ended(self, outcome: Outcome, heaps: Heaps) -> None:
        self._take_over()
        hooks, cpu = self._hooks, self.cpu
        hooks.leave_all(Via.EXIT)
        chains = [(thread, *chain) for thread, chain in self._waiting.items()]
        chains += [hooks.take_suspended(stack.handle) for stack in self._stacks.all]
        for thread, top, sp in chains:
            hooks.select(thread, top, sp)
            hooks.leave_all(Via.EXIT)
        registers = {name: cpu[name] for name in cpu.arch.registers}
        ending = Recording(outcome, hooks.steps, self._thread, cpu.pc, registers, (), heaps)
        self._execution.ending = ending
        self._run.notices |= dict.fromkeys(self._directory.notices)
        if len(self._family.memories) == 1:
            self._family.note_reaches()
        self.step_aside()
        self._run.current = None
        self._family.release(self.memory)
        # The hooks refer back to it, and would hold their plans until a collection.
        vars(self).clear()

    # The hooks' side.

    def on_batch(self, rows: int, payload_size: int) -> int:
        return self._run.hand_on(rows, payload_size, self._index)

    def describe_block(self, address: int, size: int) -> tuple[int, int, bool]:
        writable = bool(self.memory.flags_at(address) & PROT_WRITE)
        if writable or not self._directory.has_file(address):
            self._catalog.code[address] = self.memory.peek(address, size)
        place, owner = self._directory.describe(address)
        if place & Place.IN_USER_CODE:
            self._catalog.note_run(address, address + size)
        if self._has_objects and place & Place.IN_USER_CODE:
            self._objects.add_globals(self._directory.user_files())
            self._engine.refresh_pages()
        elif self._has_objects and place & Place.AT_FUNCTION:
            place |= Place.AT_WATCHED_CALL * (self._directory.name_at(address) in ALLOCATORS)
        elif self._probe and place & Place.AT_FUNCTION:
            function = self._directory.callee(address)
            place |= Place.AT_WATCHED_CALL * self._probe.wants(function)
        return place, owner, writable

    def function_at(self, address: int, _: int) -> int:
        return self._family.handle_of(self._directory.callee(address))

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
        word = self.cpu.arch.word
        is_mapped = self.memory.allows(address, word, PROT_READ)
        return is_mapped and self.memory.read_word(address) == value

    def on_host_left(self, frame: int, _: int) -> None:
        self._stacks.host_left(frame)

    def on_watched_call(self, address: int, _: int) -> bool:
        if self._probe:
            return self._probe.entered(self._paused(), self._directory.callee(address))
        if address not in self._allocator_names:
            self._allocator_names[address] = self._directory.name_at(address)
        return self._allocators.entered(self._thread, self._allocator_names[address])

    def on_watched_return(self, cfa: int, via: int) -> None:
        if self._probe:
            self._probe.left(self._paused(), cfa, Via(via))
            return
        self._allocators.left(self._thread, cfa, via)
        self._engine.refresh_pages()

    def on_misaligned(self, address: int, _: int) -> None:
        self._planner.seams.add(address)

    def on_makecontext(self, *_: int) -> None:
        """`uc_stack` follows two words of the `ucontext_t` that is the first argument."""
        cpu, read, word = self.cpu, self.memory.read_word, self.cpu.arch.word
        try:
            context = cpu["rdi"] if word == 8 else read(cpu.sp + word)
            start, size = read(context + 2 * word), read(context + 4 * word)
        except BadAddress:
            return
        if size and self.memory.allows(start, size, PROT_WRITE):
            running = self._hooks.chain()
            stack = self._stacks.add(Extent("coroutine", start, start + size), start + size)
            thread, top, sp = self._hooks.take_suspended(stack.handle)
            if top:
                self._hooks.select(thread, top, sp)
                self._hooks.leave_all(Via.UNWIND)
                self._hooks.select(self._thread, *running)
            self._engine.refresh_pages()

    def _paused(self) -> Paused:
        floor = self._stacks.current.floor if self._stacks.current else 0
        return Paused(self._index, self._thread, self.steps, floor, self.cpu, self.memory)

    def _handle(self, halt: int, number: int) -> Stop | None:
        """Deal with what stopped the engine; the kernel has to if a `Stop` results."""
        pc = self.cpu.pc
        match halt:
            case Halt.INTERRUPT:
                self.cpu.forget_exception()
                fault = Stop(Cause.INTERRUPT, number)
                return special.confirm(self.cpu, self._instruction(), fault)
            case Halt.PAGE_FAULT:
                fault = Stop(Cause.PAGE_FAULT, number, self.cpu.emulator.fault_address.value)
                return special.confirm(self.cpu, self._instruction(), fault)
            case Halt.SPECIAL:
                return self._run_special()
            case Halt.NEEDS_HOOKS:
                self._engine.add_hooks()
            case Halt.RETRANSLATE:
                self._family.drop_code(pc, pc + number)
            case Halt.HOT:
                self._engine.streamline(pc, pc + number)
            case Halt.LIMIT:
                raise endless(f"{self._hooks.limit:,} steps")
            case Halt.ENGINE_ERROR if number == INVALID_INSTRUCTION:
                return special.reject(self.cpu, self._instruction())
            case Halt.ENGINE_ERROR:
                raise TracerError(f"Unicorn stopped at {pc:#x} with status {number}")
        return None

    def _run_special(self) -> Stop | None:
        instruction = self._instruction()
        verdict = None
        self._writer = Store.CPU
        try:
            verdict = special.execute(self.cpu, instruction)
        finally:
            self._writer = Store.KERNEL
            if verdict is special.Verdict.PROCEED:
                self._hooks.proceed()
            else:
                self._hooks.abandon()
        if verdict is special.Verdict.DONE:
            self.cpu.pc += len(instruction.code)
        return verdict if isinstance(verdict, Stop) else None

    def _instruction(self) -> special.Instruction:
        code = self.memory.peek(self.cpu.pc, _LONGEST_INSTRUCTION)
        mnemonic, size = self._planner.identify(code)
        return special.Instruction(mnemonic, code[:size] if size else code, self.steps)

    def _enter(self, via: Via) -> None:
        self._hooks.enter(via, *self._directory.describe(self.cpu.pc))

    def _zeroed(self, start: int, end: int) -> None:
        self._objects.zeroed(start, end)
        self._stacks.zeroed(start, end)

    def _unmapped(self, start: int, end: int) -> None:
        self._objects.unmapped(start, end)
        self._stacks.unmapped(start, end)

    def _record_write(self, address: int, data: bytes) -> None:
        self._hooks.write(address, bytes(data), self._writer)
