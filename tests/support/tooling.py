"""Rooms that are opened as the product opens them, with its tools."""

import os
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.session import Session
from chatlab_tui.core.commands import Consent
from tests.support.openings import archive
from tests.support.table import Table
from tests.support.waiting import until

TIME = {"command": [sys.executable, "-m", "mcp_server_time"]}


def helper(name, **more):
    """The config's table for a program of tests/support."""
    table = {"command": [sys.executable, "-P", str(Path(__file__).with_name(f"{name}.py"))]} | more
    return table | {"env": {"NOTES": str(Path("notes").absolute())} | more.get("env", {})}


def notes():
    return Path("notes").read_text().splitlines() if Path("notes").exists() else []


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def calls(message):
    return [(call.name, call.state, call.result) for call in message.generation.tool_use.calls]


async def answer(table, choice):
    message, place, call = (await until(lambda: table.room.waiting_calls))[0]
    table.room.send(Consent(message.id, place, choice))
    await until(lambda: (message.id, place) not in [(m.id, p) for m, p, _ in table.room.waiting_calls])
    return call


@pytest.fixture
async def room(fake):
    """Opens one with Ann on `model`, who has these tools, and Bob. Other arguments are keys of the config."""
    async with AsyncExitStack() as stack:

        async def room(model="lab/tiny", uses=(), screen=True, say="Hello", **config):
            programs = [name for name, table in config.get("providers", {}).items() if "command" in table]
            fake.write_config(allow_tools=[*uses, *programs], **config)
            session = Session(Lab())
            stack.push_async_callback(session.end)
            cast = [{"name": "Ann", "model": model, "tools": list(uses)}, "Bob"]
            opening = archive(cast, [("User", say)], session.lab.config, "lab/tiny")
            table = Table(await session.start(opening))
            table.session = session
            if screen:
                table.room.ask_consent_here()
            return table

        yield room
