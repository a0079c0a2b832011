"""The tools that `chatlab mcp` serves."""

import asyncio
import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Annotated, Any

import msgspec
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from chatlab_tui.app.lab import Lab
from chatlab_tui.cli.consultations import Consultations
from chatlab_tui.core.errors import explained

_WAIT_SECONDS = 45  # clients give up on a call after a minute
_Question = Annotated[str, Field(description="The whole question. The models see nothing else of your work.")]
_Models = Annotated[tuple[str, ...], Field(description="As provider/id. By default, the user's own cast.")]
_Wait = Annotated[float, Field(ge=0, le=600, description="Seconds to wait before returning an id to poll.")]


@contextmanager
def _as_tool_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ToolError(explained(error, "serving a tool")) from None


def _server(lab: Lab, consultations: Consultations) -> MCPServer[Any]:
    usual = ", ".join(lab.config.reachable_models()) or "none yet"
    server: MCPServer[Any] = MCPServer(
        "chatlab",
        instructions=f"Second opinions from other language models. The user's usual models: {usual}.",
        version=version("chatlab-tui"),
        log_level="WARNING",
    )

    @server.tool()
    async def result(id: str, wait: _Wait = _WAIT_SECONDS) -> dict[str, Any]:
        """Get the answers of an ask, a council or a review whose status was "running"."""
        with _as_tool_errors():
            report: dict[str, Any] = msgspec.to_builtins(await consultations.report(id, wait))
            return report

    @server.tool()
    async def ask(
        question: _Question,
        models: _Models = (),
        conversation: Annotated[str, Field(description="The id of an earlier answer, to follow up.")] = "",
        wait: _Wait = _WAIT_SECONDS,
    ) -> dict[str, Any]:
        """Ask other language models a question. Each answers without seeing the others. It may cost money."""
        with _as_tool_errors():
            begun = await consultations.begin(question, models, council=False, earlier=conversation)
        return await result(begun, wait)

    @server.tool()
    async def council(
        question: _Question, models: _Models = (), wait: _Wait = _WAIT_SECONDS
    ) -> dict[str, Any]:
        """Have several models answer, rank each other and give one verdict. It costs more than ask."""
        with _as_tool_errors():
            begun = await consultations.begin(question, models, council=True)
        return await result(begun, wait)

    @server.tool()
    async def review(
        paths: Annotated[tuple[str, ...], Field(description="Review only these files or folders.")] = (),
        base: Annotated[str, Field(description="Review all changes since the branch left this ref.")] = "",
        staged: Annotated[bool, Field(description="Review only what is staged.")] = False,
        focus: Annotated[str, Field(description="What the change is for, or what to look at most.")] = "",
        models: _Models = (),
        wait: _Wait = _WAIT_SECONDS,
    ) -> dict[str, Any]:
        """Have other models review this repository's uncommitted changes, and check each other's findings.

        Call it once a change is finished. Unless `complete` is true, code may have gone unreviewed.
        It may cost money.
        """
        with _as_tool_errors():
            begun = await consultations.review(models, paths, base, staged, focus)
        if isinstance(begun, str):
            return await result(begun, wait)
        report: dict[str, Any] = msgspec.to_builtins(begun)
        return report

    @server.tool()
    async def stop(id: str) -> dict[str, Any]:
        """Stop an ask, a council or a review that is running, and get what has come so far."""
        with _as_tool_errors():
            consultations.stop(id)
        return await result(id)

    return server


async def serve(lab: Lab, folder: str) -> None:
    """Until the client closes standard input, or a signal comes. Replies in flight are stopped and saved."""
    consultations = Consultations(lab, folder)
    signalled = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, signalled.set)
    serving = asyncio.create_task(_server(lab, consultations).run_stdio_async())
    try:
        await asyncio.wait(
            [serving, asyncio.create_task(signalled.wait())], return_when=asyncio.FIRST_COMPLETED
        )
    finally:
        await consultations.session.end()
    if not serving.done():
        os._exit(130)  # all is saved; an ordinary exit would wait for the thread that reads standard input
    serving.result()
