"""A traced program, in the form that the comparisons with outside tools need."""

from functools import cached_property

import tracer
from tracer.binary.elf import load_image
from tracer.binary.symbols import Symbols
from tracer.binary.usercode import UserCode


class Code:
    """Which of a program's code is the user's."""

    def __init__(self, path):
        self.path = path
        self.image = load_image(path)
        self._symbols = Symbols(self.image)
        self._user = UserCode(self._symbols)
        self._verdicts = {}

    @cached_property
    def user_functions(self):
        """Symbols at link-time addresses, whether they ran or not."""
        return list(filter(self._user.owns, self._symbols.functions()))

    def is_user_code(self, address):
        """Whether a link-time address is in one of `user_functions`."""
        if address not in self._verdicts:
            function = self._symbols.locate(address)
            self._verdicts[address] = function is not None and self._user.owns(function)
        return self._verdicts[address]


class Run(Code):
    """`events` is a plain list, so that a test can tamper with it."""

    def __init__(self, path, **options):
        super().__init__(path)
        self.trace = tracer.run(path, **options)
        self.arch = self.trace.arch
        self.modules = self.trace.program.modules
        self.bias = self.modules[0].bias

    @cached_property
    def events(self):
        return list(self.trace.events())


def user_story(trace):
    """The entries into and exits from user functions: `call>f`, `tail<f`, `tail>g`, `ret<g`."""
    names, story = {}, []
    for event in trace.events("enter", "leave"):
        if event.kind == "enter" and event.user:
            names[event.frame] = event.function
            story.append(f"{event.via}>{event.function}")
        elif event.frame in names:
            story.append(f"{event.via}<{names[event.frame]}")
    return story
