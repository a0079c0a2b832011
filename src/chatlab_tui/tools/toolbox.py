"""From a name in an agent's `tools` to the tools behind it. Importing this loads no MCP client."""

import asyncio
from collections.abc import Mapping
from typing import TYPE_CHECKING

from chatlab_tui.config.programs import ToolServer
from chatlab_tui.core.errors import ToolError, did_you_mean
from chatlab_tui.core.tool_types import FILES, WEB, Tool
from chatlab_tui.providers.loading import importing

if TYPE_CHECKING:
    from chatlab_tui.tools.mcp_client import Server


class Toolbox:
    """Holds the MCP servers, which all agents and conversations share. Use it on one event loop."""

    def __init__(self, configured: Mapping[str, ToolServer]) -> None:
        self._configured = configured
        self._servers: dict[str, Server] = {}

    async def find(self, name: str, folder: str) -> list[Tool]:
        if name == FILES:
            if not folder:
                raise ToolError("no folder is open. Name one with /folder or --folder.")
            from chatlab_tui.tools.folder import folder_tools

            return folder_tools(folder)
        if name not in self._configured:
            known = (FILES, WEB, *self._configured)
            raise ToolError(f"the config has no such tool. {did_you_mean(name, known)}")
        if name not in self._servers:
            server_class = await asyncio.to_thread(_server_class)
            # Another reply may have made it during that wait.
            self._servers.setdefault(name, server_class(name, self._configured[name]))
        return await self._servers[name].tools()

    async def close(self) -> None:
        servers = self._servers
        self._servers = {}
        await asyncio.gather(*(server.close() for server in servers.values()))


def _server_class() -> "type[Server]":
    with importing():
        from chatlab_tui.tools.mcp_client import Server
    return Server
