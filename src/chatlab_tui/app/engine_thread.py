"""A thread and event loop for rooms, so that they keep going when the screen or the terminal does not."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, TypeVar, overload

T = TypeVar("T")


class EngineThread:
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
