from typing import Never, final

from tracer.render.page._calls import Shape

FREE_WORDS: int
NONE: int
NO_SHAPE: Shape

@final
class Watchers:
    """Compiled code uses it through _history.pxd."""

    def __init__(self, *args: Never) -> None: ...

@final
class History:
    """Compiled code uses it through _history.pxd."""

    def __init__(self, spellings: object, shapes: object) -> None: ...
