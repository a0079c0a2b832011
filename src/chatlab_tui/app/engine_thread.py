"""A thread and event loop for rooms, so that they keep going when the screen or the terminal does not."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, TypeVar, overload

from chatlab_tui.core.errors import explained
from chatlab_tui.log import log_loop_error

T = TypeVar("T")


class EngineThread:
    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(log_loop_error)
        self._calls: set[asyncio.Task[Any] | None] = set()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._main, name="engine", daemon=True)
        self._thread.start()

    @property
    def is_current(self) -> bool:
        return threading.current_thread() is self._thread

    def _main(self) -> None:
        async def serve() -> None:
            await self._closing.wait()
            calls = [task for task in self._calls if task]
            for task in calls:
                task.cancel()
            await asyncio.gather(*calls, return_exceptions=True)

        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(serve())

    @overload
    def submit(self, work: Callable[..., Awaitable[T]], /, *args: Any, **named: Any) -> Future[T]: ...
    @overload
    def submit(self, work: Callable[..., T], /, *args: Any, **named: Any) -> Future[T]: ...
    def submit(self, work: Callable[..., Any], /, *args: Any, **named: Any) -> Future[Any]:
        """Call a function, plain or async, on this thread's loop. Calls start in the order they were made."""

        async def call() -> Any:
            self._calls.add(task := asyncio.current_task())
            try:
                result = work(*args, **named)
                return await result if inspect.isawaitable(result) else result
            except Exception as error:
                explained(error, "running a command")  # logs a bug, in case nobody reads the future
                raise
            finally:
                self._calls.discard(task)

        return asyncio.run_coroutine_threadsafe(call(), self._loop)

    @overload
    async def call(self, work: Callable[..., Awaitable[T]], /, *args: Any, **named: Any) -> T: ...
    @overload
    async def call(self, work: Callable[..., T], /, *args: Any, **named: Any) -> T: ...
    async def call(self, work: Callable[..., Any], /, *args: Any, **named: Any) -> Any:
        """`submit`, awaited from another loop. Cancelling this cancels the work."""
        return await asyncio.wrap_future(self.submit(work, *args, **named))

    def close(self) -> None:
        """Cancel the calls that are left, and return once they have cleaned up."""
        self._loop.call_soon_threadsafe(self._closing.set)
        if not self.is_current:  # the garbage collector runs on any thread
            self._thread.join()
