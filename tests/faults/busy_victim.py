"""Plays a game with a file, tool calls and summaries, until it is killed or the game is over."""

import asyncio
import os
import uuid

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.open_conversation import OpenConversation
from chatlab_tui.core.replies.call import Caller
from chatlab_tui.core.requests import Exchange
from chatlab_tui.core.tool_types import Tool, ToolCall, ToolSpec
from tests.support.games import Players, cast
from tests.support.openings import archive
from tests.support.scripted import DONE

ROUNDS = 30
PHASE = {
    "name": "move",
    "together": True,
    "answer": {"move": ["J", "F"]},
    "payoffs": {"J J": [8, 8], "J F": [0, 10], "F J": [10, 0], "F F": [5, 5]},
}


def opening():
    agents = [agent | {"context_tokens": 2000} for agent in cast("Ann", "Bob")]
    return archive(agents, phases=[PHASE], run={"rounds": ROUNDS, "memory": "summary"})


def play(name, prompt, request):
    if not request.tools:
        return "So far, a game."
    if not request.exchanges:
        call = ToolCall(id="1", name="mark", arguments=f'{{"id": "{uuid.uuid4()}"}}')
        return [Exchange((call,), []), DONE]
    return [*["word " * 10] * 8, "\nmove: J" if name == "Ann" else "\nmove: F", DONE]


def opened(store, on_call):
    async def mark(arguments):
        on_call(arguments["id"])
        await asyncio.sleep(0.005)
        return "marked"

    async def find_tools(name, folder):
        return [Tool(ToolSpec(name="mark"), mark, preapproved=True)]

    caller = Caller(Players(play))
    caller.find_tools = find_tools
    return OpenConversation(store, caller, "User")


async def main():
    async with opened(Lab().library.open(), lambda call: os.write(1, f"{call}\n".encode())) as room:
        await room.run()


if __name__ == "__main__":
    asyncio.run(main())
