"""One engine, on which a program and all that it forks take turns.

They share its translations and plans, so a child starts with its parent's code ready to run.
"""

from dataclasses import replace
from mmap import PROT_EXEC

from tracer.machine.cpu import Cpu
from tracer.machine.memory import EXECUTED, PAGE, Memory, ignore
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
        self._functions, self._indices = catalog.functions, indices
        self._handles: dict[int, int] = {}
        self._attach(memory)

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
        if not self.memories:
            self.cpu.close()
        elif memory not in self.memories:
            self.use(self.memories[0])
        if memory not in self.memories:
            memory.close()

    def close(self) -> None:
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
