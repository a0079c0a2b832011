"""Slow imports and set-up, kept off the event loop and off the screen."""

import asyncio
import logging
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TypeVar

T = TypeVar("T")
_importing = threading.Lock()  # the SDKs share packages whose circular imports two threads can trip over


@cache
def load(module: str) -> ModuleType:
    with _importing:
        _silence_sdks()
        return import_module(module)


@cache
def _silence_sdks() -> None:
    """Their logs and warnings would be drawn over the conversation, and debug logs hold whole requests."""
    for package in ("openai", "anthropic", "google_genai", "httpx2", "httpcore2"):
        logger = logging.getLogger(package)
        logger.propagate = False
        logger.addHandler(logging.NullHandler())
    warnings.filterwarnings(
        "ignore", module=r"(openai|anthropic|google|genai_prices|chatlab_tui\.providers)\b"
    )


def in_thread(work: Callable[[], T]) -> Future[T]:
    """A daemon thread, unlike an executor's, does not hold up quitting."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()  # so that one waiter's cancellation leaves it to the others

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="provider set-up", daemon=True).start()
    return future


async def result_of(future: Future[T]) -> T:
    return future.result() if future.done() else await asyncio.wrap_future(future)
