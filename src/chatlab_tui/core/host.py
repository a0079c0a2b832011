"""A thread and event loop for rooms, so that they keep going when the screen or the terminal does not."""

import asyncio
import inspect
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar, overload

from chatlab_tui.core.events import Event, MessageChanged, Notice, PathChanged

T = TypeVar("T")
_MAX_PENDING = 200


class Host:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda loop, context: None)  # it would print over the screen
        threading.Thread(target=self._loop.run_forever, name="rooms", daemon=True).start()

    @overload
    def submit(self, work: Callable[..., Awaitable[T]], /, *args: Any, **named: Any) -> Future[T]: ...
    @overload
    def submit(self, work: Callable[..., T], /, *args: Any, **named: Any) -> Future[T]: ...
    def submit(self, work: Callable[..., Any], /, *args: Any, **named: Any) -> Future[Any]:
        """Call a function, plain or async, on the host's loop. Calls start in the order they were made."""

        async def call() -> Any:
            result = work(*args, **named)
            return await result if inspect.isawaitable(result) else result

        return asyncio.run_coroutine_threadsafe(call(), self._loop)

    @overload
    async def call(self, work: Callable[..., Awaitable[T]], /, *args: Any, **named: Any) -> T: ...
    @overload
    async def call(self, work: Callable[..., T], /, *args: Any, **named: Any) -> T: ...
    async def call(self, work: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
        """`submit`, awaited from another loop. Cancelling this cancels the work."""
        return await asyncio.wrap_future(self.submit(work, *args, **named))

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._loop.stop)


class Mailbox:
    """Events on their way to another thread. A reader who lags gets the newest state, in bounded memory."""

    def __init__(self) -> None:
        self.wake: Callable[[], object] = lambda: None  # called on the host's thread
        self._lock = threading.Lock()
        self._latest: dict[Hashable, Event] = {}
        self._notices: deque[Notice] = deque(maxlen=20)

    def put(self, event: Event) -> None:
        with self._lock:
            was_empty = not self._latest and not self._notices
            if isinstance(event, Notice):
                self._notices.append(event)
            elif isinstance(event, PathChanged) or len(self._latest) > _MAX_PENDING:
                self._latest = {k: e for k, e in self._latest.items() if not isinstance(e, MessageChanged)}
                self._latest[PathChanged] = PathChanged()
            if not isinstance(event, Notice):
                self._latest[event.message.id if isinstance(event, MessageChanged) else type(event)] = event
        if was_empty:
            with suppress(RuntimeError):  # the reader's loop has closed
                self.wake()

    def take(self) -> list[Event]:
        with self._lock:
            events = [*self._notices, *self._latest.values()]
            self._latest = {}
            self._notices.clear()
        return events
