"""Async work as a plain iterator. It runs on the engine's thread, since a notebook's loop is busy."""

import queue
import weakref
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from typing import Generic, TypeVar

from chatlab_tui.app.session import Session

T = TypeVar("T")


class Background(Generic[T]):
    """The work starts with the first item, and stops when a loop over it, this object or Python ends."""

    def __init__(self, session: Session, work: Callable[[Callable[[T], None]], Awaitable[None]]) -> None:
        self._session = session
        self._work = work
        self._items: queue.SimpleQueue[T | Future[None]] = queue.SimpleQueue()
        self._stop: weakref.finalize[[], Background[T]] | None = None

    def __iter__(self) -> Iterator[T]:
        # Not `self`: a `break` drops this generator at once, even while a variable still holds `self`.
        with suppress(StopIteration):
            try:
                while True:
                    yield next(self)
            finally:
                if self._stop:
                    self._stop()

    def __next__(self) -> T:
        if self._stop is None:
            thread = self._session.thread
            self._stop = weakref.finalize(self, thread.close)
            thread.submit(self._work, self._items.put).add_done_callback(self._items.put)
        if not self._stop.alive:
            raise StopIteration
        try:
            item = self._items.get()
            if isinstance(item, Future):  # the work has ended
                raise item.exception() or StopIteration
        except BaseException:
            self._stop()
            raise
        return item
