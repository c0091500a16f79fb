"""Runs work on another core."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

Result = TypeVar("Result")


class Task(Generic[Result]):
    """`concurrent.futures` would do, but importing it takes a tenth of a small run."""

    _result: Result

    def __init__(self, work: Callable[[], Result]) -> None:
        self._failure: BaseException | None = None
        self._thread = threading.Thread(target=self._run, args=(work,))
        self._thread.start()

    def result(self) -> Result:
        self._thread.join()
        if self._failure:
            raise self._failure
        return self._result

    def _run(self, work: Callable[[], Result]) -> None:
        try:
            self._result = work()
        except BaseException as error:
            self._failure = error
