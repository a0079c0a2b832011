"""Work that may block for long, such as loading an SDK or calling the user's function."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def in_thread(work: Callable[[], T]) -> Future[T]:
    """Runs the work in a daemon thread of its own, so that if it hangs it holds up nothing else."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()  # so that one waiter's cancellation leaves it to the others

    def run() -> None:
        try:
            future.set_result(work())
        except StopIteration as error:  # which no asyncio future can carry
            future.set_exception(RuntimeError("StopIteration").with_traceback(error.__traceback__))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="provider", daemon=True).start()
    return future


async def result_of(future: Future[T]) -> T:
    return future.result() if future.done() else await asyncio.wrap_future(future)
