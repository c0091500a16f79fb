"""Runs work on other cores. `concurrent.futures` would do, but its import slows every small run."""

import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")


class Task(Generic[Result]):
    _result: Result

    def __init__(self, work: Callable[[], Result]) -> None:
        self._work = work
        self._failure: BaseException | None = None
        self._done = threading.Event()

    def run(self) -> None:
        try:
            self._result = self._work()
        except BaseException as error:
            self._failure = error
        self._done.set()

    def result(self) -> Result:
        self._done.wait()
        if self._failure:
            raise self._failure
        return self._result


class Workers:
    """Up to `most` threads, which live until `close`."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._threads: list[threading.Thread] = []
        self._waiting: SimpleQueue[Task[Any] | None] = SimpleQueue()

    def submit(self, work: Callable[[], Result]) -> Task[Result]:
        self._waiting.put(task := Task(work))
        if len(self._threads) < self._most:
            self._threads.append(threading.Thread(target=self._serve, daemon=True))
            self._threads[-1].start()
        return task

    def close(self) -> None:
        """Returns once all that was submitted has run."""
        for _ in self._threads:
            self._waiting.put(None)
        while self._threads:
            self._threads.pop().join()

    def _serve(self) -> None:
        while task := self._waiting.get():
            task.run()
