import os
import stat
import sys
from io import UnsupportedOperation

import click

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.library import export
from chatlab_tui.cli.output import report
from chatlab_tui.formats.export import EXTENSIONS, chosen_scope


@click.command("export")
@click.argument("conversation_id", metavar="[ID]", required=False)
@click.option("--format", "name", type=click.Choice(list(EXTENSIONS)), default="md", show_default=True)
@click.option("--agent", metavar="NAME", help="For openai and sharegpt: only this agent's example.")
@click.option("--all", "everything", is_flag=True, help="For md, html and story: include what was private.")
@click.option("--public", is_flag=True, help="For the other formats: leave out what was private.")
def command(
    conversation_id: str | None, name: str, agent: str | None, everything: bool, public: bool
) -> None:
    """Print the conversation whose id starts with ID; without one, the latest.

    \b
    md, html          what was said in public, to read or send
    story             a manuscript: the prose alone
    jsonl             the transcript, one object a message
    json              everything, branches and revisions too; imports as it was
    scenario          this cast and transcript as a new starting point
    openai, sharegpt  one training example from each agent's side
    """
    result = export(Lab(), conversation_id, name, agent, chosen_scope(public, everything))
    if result.private:
        _make_output_private()
    sys.stdout.buffer.write(result.text.encode())
    if result.remark:
        report(result.remark)


def _make_output_private() -> None:
    """If standard output is redirected to a file, lets only its owner read that file."""
    try:
        output = sys.stdout.fileno()
    except UnsupportedOperation:
        return
    if not stat.S_ISREG(os.fstat(output).st_mode):
        return
    try:
        os.fchmod(output, 0o600)
    except OSError as error:
        report(
            f"This export may hold private text, and its file could not be made private: {error.strerror}."
        )
