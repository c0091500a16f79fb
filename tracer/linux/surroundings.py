"""The seam between the kernel and what lies outside the run."""

from collections.abc import Callable
from typing import NamedTuple

from tracer.binary.elf import Image
from tracer.linux.clock import Clock
from tracer.linux.fs.devices import install_system_files
from tracer.linux.fs.nodes import File
from tracer.linux.fs.tree import Tree
from tracer.linux.ids import PID, Ids
from tracer.linux.kernel import Basis, Kernel
from tracer.linux.monitor import Program
from tracer.linux.process import NEVER, Process
from tracer.linux.randomness import Randomness
from tracer.linux.world import Console, World


class Start(NamedTuple):
    image: Image
    world: World
    console: Console


class Surroundings:
    """These are fixed and private. Those of real/ are the host's own."""

    pid = PID
    """That of the first process."""

    def basis(self, steps: Callable[[], int]) -> Basis:
        return Basis(Ids(), Clock(steps), Randomness(), Tree, {})

    def first_program(self, kernel: Kernel[Process], image: Image) -> Program:
        world = kernel.world
        file, path = File(0o755, kernel.tree.quota, data=image.data), f"/program/{image.name}"
        arguments = *(world.script or [path]), *world.arguments
        environment = tuple(f"{name}={value}" for name, value in world.environment.items())
        return Program(image, file, path, arguments, environment, not world.only_launches)

    def furnish(self, process: Process) -> None:
        """Give the first process what it inherits."""
        install_system_files(process)

    def next_look(self, steps: int) -> int:
        """The step at which even a lone thread's turn ends, so that `look` is called."""
        return NEVER

    def look(self, kernel: Kernel[Process]) -> None:
        """Called before the scheduler looks for a thread that can run."""
        kernel.console.is_awaited = False

    def wait(self, kernel: Kernel[Process], delay: int | None) -> bool:
        """No thread can run for `delay`. False if nothing happens outside in that time."""
        return kernel.console.is_awaited and kernel.console.await_input(delay)

    def suspend(self, process: Process) -> bool:
        """Whether a stop signal was left to a parent outside, which has continued the process."""
        return False
