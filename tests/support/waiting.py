"""Waiting for a condition, never for a length of time."""

import asyncio
import os
import time

PATIENCE = float(os.environ.get("TEST_PATIENCE", 60))  # seconds


async def until(condition, what=""):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, (
            f"never happened: {what() if callable(what) else what or condition}"
        )
        await asyncio.sleep(0.01)
    return value


def wait_until(condition, what=""):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, (
            f"never happened: {what() if callable(what) else what or condition}"
        )
        time.sleep(0.02)
    return value
