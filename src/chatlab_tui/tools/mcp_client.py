"""One MCP server, over stdio or HTTP. It starts when it is first needed, and again after it has died."""

import asyncio
import hashlib
import json
import re
import tempfile
import time
from contextlib import AsyncExitStack
from functools import partial
from typing import Any, TextIO

import httpx2
import mcp
from mcp import types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from chatlab_tui.config.api_keys import redact
from chatlab_tui.config.programs import ToolServer, filled, home_folder, is_allowed, located_command
from chatlab_tui.core.errors import InputError, ToolError
from chatlab_tui.core.tool_types import Tool, ToolSpec
from chatlab_tui.providers.http.addresses import on_this_machine, shown_url
from chatlab_tui.providers.http.faults import quoted
from chatlab_tui.providers.programs.process import last_words
from chatlab_tui.text import well_formed

_MAX_PAGES = 100
_REST_SECONDS = 30  # after a failed start, so that not every reply waits for the same failure
_NAME_LENGTH = 64


def wire_name(server: str, tool: str) -> str:
    """One that every vendor takes. Where it had to change, a hash keeps it apart from others."""
    name = f"{server}__{tool}"
    if len(name) <= _NAME_LENGTH and re.fullmatch(r"[\w-]+", name, re.ASCII):
        return name
    mark = hashlib.sha256(ascii(name).encode()).hexdigest()[:6]
    return f"{re.sub('[^A-Za-z0-9_-]', '_', name)[: _NAME_LENGTH - 7]}_{mark}"


class Server:
    def __init__(self, name: str, config: ToolServer) -> None:
        self._name, self._config = name, config
        self._holder: asyncio.Task[None] | None = None
        self._settled = asyncio.Event()  # it has started, or has failed to
        self._client: mcp.Client | None = None
        self._listed: list[types.Tool] = []
        self._problem, self._failed_at = "", -float("inf")
        self._ending: set[asyncio.Task[None]] = set()

    async def tools(self) -> list[Tool]:
        await self._started()
        return [
            Tool(
                ToolSpec(
                    name=wire_name(self._name, tool.name),
                    description=well_formed(redact(tool.description or "")),
                    parameters={"type": "object", "properties": {}}
                    | {key: value for key, value in tool.input_schema.items() if key != "$schema"},
                ),
                partial(self._call, tool.name),
                is_allowed(tool.name, self._config.allow),
            )
            for tool in self._listed
        ]

    async def close(self) -> None:
        self._drop()
        await asyncio.gather(*self._ending, return_exceptions=True)

    def _drop(self) -> None:
        if holder := self._holder:
            holder.cancel()
            self._ending.add(holder)
            holder.add_done_callback(self._ending.discard)
        self._holder = self._client = None

    async def _started(self) -> mcp.Client:
        if self._holder is None and time.monotonic() > self._failed_at + _REST_SECONDS:
            self._settled = asyncio.Event()
            self._holder = asyncio.create_task(self._hold(self._settled))
        await self._settled.wait()
        if self._client is None:
            raise ToolError(self._problem or "the server has stopped.")
        return self._client

    async def _hold(self, settled: asyncio.Event) -> None:
        """The client must be opened and closed by one task, which outlives any reply."""
        with tempfile.TemporaryFile("w+") as errors:
            try:
                async with AsyncExitStack() as stack:
                    async with asyncio.timeout(self._config.timeout):
                        client = await self._connect(stack, errors)
                        self._listed = await _list(client)
                    self._client, self._problem = client, ""
                    settled.set()
                    await asyncio.Future()
            except Exception as error:  # whatever the server does must not end a run
                if not settled.is_set():
                    self._failed_at = time.monotonic()
                    self._problem = (
                        f"the server did not start: {self._cause(error)} {last_words(errors)}".strip()
                    )
            finally:
                if self._holder is asyncio.current_task():
                    self._holder = self._client = None
                settled.set()

    async def _connect(self, stack: AsyncExitStack, errors: TextIO) -> mcp.Client:
        config = self._config
        if config.url:
            http = httpx2.AsyncClient(
                headers=filled(config.headers), timeout=None, trust_env=not on_this_machine(config.url)
            )
            transport = streamable_http_client(config.url, http_client=await stack.enter_async_context(http))
        else:
            program, *arguments = located_command(config.command)
            parameters = mcp.StdioServerParameters(
                command=program,
                args=arguments,
                env=filled(config.env),
                cwd=home_folder(),
                encoding_error_handler="replace",
            )
            transport = stdio_client(parameters, errlog=errors)  # or it would write over the screen
        return await stack.enter_async_context(mcp.Client(transport))

    async def _call(self, tool: str, arguments: dict[str, Any]) -> str:
        client = await self._started()
        try:
            async with asyncio.timeout(self._config.timeout):
                result = await client.call_tool(tool, arguments)
        except Exception as error:
            is_lost = isinstance(error, mcp.ConnectionClosedError | mcp.SessionNotFoundError)
            if is_lost and self._client is client:
                self._drop()
            raise ToolError(f"The call failed: {self._cause(error)}") from None
        text = redact("\n".join(map(_as_text, result.content)))
        if not text and result.structured_content is not None:
            text = redact(json.dumps(result.structured_content, ensure_ascii=False))
        if result.is_error:
            raise ToolError(text or "The tool reported an error.")
        return text or "(no output)"

    def _cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        match error:
            case TimeoutError():
                return f"no answer came in {self._config.timeout:g} s."
            case httpx2.HTTPStatusError():
                return f"{shown_url(self._config.url)} answered with status {error.response.status_code}."
            case httpx2.TransportError():
                return f"cannot reach {shown_url(self._config.url)}."
            case mcp.ConnectionClosedError():
                return "the server closed the connection."
            case OSError() if self._config.command:
                return f"{self._config.command[0]}: {error.strerror}."
            case InputError():
                return str(error)
        return f"{quoted(str(error)).rstrip('.') or type(error).__name__}."


async def _list(client: mcp.Client) -> list[types.Tool]:
    tools, cursor = list[types.Tool](), None
    for _ in range(_MAX_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            break
    return tools


def _as_text(block: types.ContentBlock) -> str:
    match block:
        case (
            types.TextContent(text=text)
            | types.EmbeddedResource(resource=types.TextResourceContents(text=text))
        ):
            return text
        case types.ResourceLink():
            return f"[{block.name}: {block.uri}]"
    return f"[Left out: content of the type {block.type}. Only text is passed on.]"
