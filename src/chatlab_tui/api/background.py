"""Async work as a plain iterator. It has a thread and a loop of its own, since a notebook's loop is busy."""

import asyncio
import queue
import threading
import weakref
from collections.abc import Callable, Coroutine, Iterator
from contextlib import suppress
from typing import Any, Generic, TypeVar

T = TypeVar("T")
Work = Callable[[Callable[[T], None]], Coroutine[Any, Any, None]]


class _Worker(Generic[T]):
    def __init__(self, work: Work[T]) -> None:
        self.items: queue.SimpleQueue[T | BaseException] = queue.SimpleQueue()
        self._work = work
        self._task: asyncio.Task[Any] | None = None
        self._begun = threading.Event()
        self._thread = threading.Thread(target=self._main, name="chatlab", daemon=True)

    def start(self) -> None:
        if self._thread.ident is None:
            self._thread.start()

    def _main(self) -> None:
        async def work() -> None:
            self._task = asyncio.current_task()
            self._begun.set()
            await self._work(self.items.put)

        try:
            with suppress(asyncio.CancelledError):
                asyncio.run(work())
            self.items.put(StopIteration())
        except BaseException as error:
            self.items.put(error)
        finally:
            self._begun.set()

    def stop(self) -> None:
        """Returns once the replies in flight are stored."""
        if not self._thread.is_alive():
            return
        self._begun.wait()
        if self._task:
            with suppress(RuntimeError):  # its loop has just ended
                self._task.get_loop().call_soon_threadsafe(self._task.cancel)
        if threading.current_thread() is not self._thread:  # the garbage collector runs on any thread
            self._thread.join()


class Background(Generic[T]):
    """The work starts with the first item, and stops when a loop over it, this object or Python ends."""

    def __init__(self, work: Work[T]) -> None:
        self._worker = _Worker(work)
        self._stop = weakref.finalize(self, self._worker.stop)

    def __iter__(self) -> Iterator[T]:
        # Not `self`: a `break` drops this generator at once, even while a variable still holds `self`.
        with suppress(StopIteration):
            try:
                while True:
                    yield next(self)
            finally:
                self._stop()

    def __next__(self) -> T:
        if not self._stop.alive:
            raise StopIteration
        try:
            self._worker.start()
            if isinstance(item := self._worker.items.get(), BaseException):
                raise item
        except BaseException:
            self._stop()
            raise
        return item
