from typing import final

@final
class Spellings:
    """Compiled code uses it through _spellings.pxd."""

    def __init__(self, speller: object, calls: object, pools: object) -> None: ...
