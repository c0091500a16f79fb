"""One engine, on which a program and all that it forks take turns.

They share its translations and plans, so a child starts with its parent's code ready to run.
So does a later run of the same program, as when a shell script runs `rm` for every test.
"""

from dataclasses import replace
from mmap import PROT_EXEC, PROT_WRITE

from tracer.machine.cpu import Cpu
from tracer.machine.memory import EXECUTED, PAGE, SHARED, Memory, ignore
from tracer.record._hooks import Hooks
from tracer.record.buffers import address_of
from tracer.record.engine import Engine, new_planner, pointers
from tracer.record.events import Detail
from tracer.record.recording import Catalog, Function, is_thunk

HOT_AFTER = 10_000
"""The runs of a block after which a quicker translation pays for itself."""


class Family:
    def __init__(
        self, memory: Memory, detail: Detail, catalog: Catalog, indices: dict[Function, int]
    ) -> None:
        """`indices` finds a function in the catalog, which other families may add to."""
        self.cpu = cpu = Cpu(memory)
        self.planner = new_planner(cpu.arch.word)
        self.hooks = Hooks(self.planner, detail, cpu.arch.word, pointers(cpu))
        self.hooks.hot_after = HOT_AFTER
        self.engine = Engine(cpu, self.hooks.callbacks(), detail)
        self.blank = self.hooks.save()
        """The hooks' state for a process with no frames."""
        self.memories: list[Memory] = []
        """That of each process. A vfork makes two the same."""
        self.catalog = catalog
        self._functions, self._indices = catalog.functions, indices
        self._handles: dict[int, int] = {}
        self.is_wanted_again = False
        self._earlier: dict[tuple[int, int], bytes] = {}
        """The ranges of code that the last run's translations were made from."""
        self._compared: dict[tuple[int, int], object] = {}
        self._attach(memory)

    def keep_for_restart(self) -> None:
        """Let the engine outlast its last process. The memory must not hold code yet."""
        self.is_wanted_again, self.cpu.memory.code_changes = True, {}

    def restart(self) -> None:
        """Take an empty memory, for another run of the program."""
        memory = Memory(self.cpu.arch)
        memory.code_changes, self._compared = {}, {}
        self.cpu.restart(memory)
        self._attach(memory)

    def check_new_code(self) -> None:
        """An earlier run's translations hold only while this one maps the same code."""
        memory = self.cpu.memory
        if not self._earlier or not memory.code_changes or memory.code_changes == self._compared:
            return
        changes = memory.code_changes.items() - self._compared.items()
        self._compared = dict(memory.code_changes)
        for (start, end), _ in changes:
            code = self._code_in(start, end)
            is_same = code and code == self._earlier.get((start, end))
            if not is_same and any(memory.allows(p, 1, PROT_EXEC) for p in range(start, end, PAGE)):
                # The plans of its callers name its functions, so those must go too.
                self.hooks.forget(0, 1 << 63)
                self.cpu.emulator.drop_all_code()
                self._earlier = {}
                return

    def _code_in(self, start: int, end: int) -> bytes:
        """What a range holds, if it is all code that cannot change unseen."""
        memory = self.cpu.memory
        if not memory.allows(start, end - start, PROT_EXEC):
            return b""
        flags = set(map(memory.flags_at, range(start, end, PAGE)))
        may_change = any(each & (PROT_WRITE | SHARED) for each in flags)
        return b"" if may_change else memory.peek(start, end - start)

    def use(self, memory: Memory) -> None:
        if (old := self.cpu.memory) is not memory:
            for start, end in old.code_unlike(memory):
                self.drop_code(start, end)
            old.before_code_change = ignore
            self.cpu.use(memory)
            self._attach(memory)
            self.engine.refresh_pages()

    def release(self, memory: Memory) -> None:
        """One process no longer needs its memory."""
        self.memories.remove(memory)
        if not self.memories and self.is_wanted_again:
            self.check_new_code()
            self._earlier = {span: self._code_in(*span) for span in memory.code_changes or ()}
        elif not self.memories:
            self.cpu.close()
        elif memory not in self.memories:
            self.use(self.memories[0])
        if memory not in self.memories:
            memory.close()

    def close(self) -> None:
        if self.is_wanted_again and not self.memories:
            self.cpu.close()
        self.is_wanted_again = False
        while self.memories:
            self.release(self.memories[-1])

    def handle_of(self, function: Function) -> int:
        """The address of the function's twin in the compiled hooks."""
        index = self._indices.setdefault(function, len(self._functions))
        if index == len(self._functions):
            self._functions.append(function)
        if index not in self._handles:
            self._handles[index] = self.hooks.new_function(index, function.user, is_thunk(function))
        return self._handles[index]

    def note_reaches(self) -> None:
        for index, handle in self._handles.items():
            if (reach := self.hooks.reach(handle)) > self._functions[index].reach:
                self._functions[index] = replace(self._functions[index], reach=reach)

    def drop_code(self, start: int, end: int) -> None:
        self.hooks.forget(start, end)
        for page in range(start & -PAGE, end, PAGE):
            if self.cpu.memory.allows(page, 1, PROT_EXEC | EXECUTED):
                self.cpu.emulator.drop_code(max(page, start), min(page + PAGE, end))

    def _attach(self, memory: Memory) -> None:
        memory.before_code_change = self.drop_code
        self.hooks.use_memory(
            memory.arena.address, address_of(memory.flags), address_of(memory.tags)
        )
