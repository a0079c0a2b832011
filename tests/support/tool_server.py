"""An MCP server that misbehaves on request, and notes each call in the file named by $NOTES."""

import asyncio
import os
from pathlib import Path

from mcp.server import MCPServer

OUTPUT = os.dup(1)  # the SDK takes the descriptor 1 away from tools
server = MCPServer("test")


def note(text):
    with Path(os.environ["NOTES"]).open("a") as notes:
        notes.write(f"{text}\n")


@server.tool()
def echo(text: str, times: int = 1) -> str:
    note(text)
    return text * times


@server.tool()
async def hang() -> str:
    note("hang")
    await asyncio.Future()


@server.tool()
def die() -> str:
    os._exit(1)


@server.tool()
def flood() -> str:
    while True:
        os.write(OUTPUT, b"x" * 1_000_000)


@server.tool(name="about.me")
def about() -> str:
    return f"{os.getpid()} {os.environ.get('OPENAI_API_KEY')} {os.environ.get('MY_TOKEN')}"


server.run()
