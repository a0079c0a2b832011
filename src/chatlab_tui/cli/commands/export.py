import sys

import click

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.library import export
from chatlab_tui.formats.export import EXTENSIONS


@click.command("export")
@click.argument("conversation_id", metavar="[ID]", required=False)
@click.option("--format", "name", type=click.Choice(list(EXTENSIONS)), default="md", show_default=True)
@click.option("--agent", metavar="NAME", help="For openai and sharegpt: only this agent's example.")
@click.option("--public", is_flag=True, help="Leave out whispers, notes, reasoning, prompts and branches.")
def command(conversation_id: str | None, name: str, agent: str | None, public: bool) -> None:
    """Print the conversation whose id starts with ID; without one, the latest.

    \b
    md, html          the transcript, to read or send
    jsonl             the transcript, one object a message
    json              everything, branches and revisions too; imports as it was
    scenario          this cast and transcript as a new starting point
    openai, sharegpt  one training example from each agent's side
    """

    sys.stdout.buffer.write(export(Lab(), conversation_id, name, agent, public).encode())
