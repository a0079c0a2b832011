import asyncio

import click

from chatlab_tui.app.lab import Lab
from chatlab_tui.cli import arguments


@click.command("mcp")
@arguments.folder
@arguments.allow
def command(folder: str, allow: tuple[str, ...]) -> None:
    """Serve ask and the council to a coding agent, over MCP on standard input and output.

    All its calls together spend no more than the config's cost_ceiling.
    """
    lab = Lab().allowing(allow)
    from chatlab_tui.cli.mcp_server import serve

    asyncio.run(serve(lab, folder))
