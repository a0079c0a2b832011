import asyncio

import click

from chatlab_tui.app.lab import Lab
from chatlab_tui.cli import arguments
from chatlab_tui.cli.cost_option import max_cost_option


@click.command("mcp")
@max_cost_option
@arguments.folder
@arguments.allow
def command(max_cost: float | None, folder: str, allow: tuple[str, ...]) -> None:
    """Serve ask, the council and review to a coding agent, over MCP on standard input and output.

    All its calls together share one cost limit: --max-cost, or else the cost ceiling.
    """
    lab = Lab(max_cost=max_cost).trusting(allow)
    from chatlab_tui.cli.mcp_server import serve

    asyncio.run(serve(lab, folder))
