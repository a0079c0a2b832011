"""Arguments that several commands take, with their shell completion."""

from contextlib import suppress

import click
from click.shell_completion import CompletionItem

from chatlab_tui.app.lab import Lab
from chatlab_tui.config.scenarios import bundled
from chatlab_tui.core.errors import ChatlabError
from chatlab_tui.text import one_line


def complete_scenario(context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:

    names = [CompletionItem(name) for name in bundled() if start and name.startswith(start)]
    return names or [CompletionItem(start, type="file")]


def complete_id(context: click.Context, parameter: click.Parameter, start: str) -> list[CompletionItem]:

    with suppress(ChatlabError):
        found = Lab().library.listing(200)
        return [CompletionItem(s.id, help=one_line(s.title)) for s in found if s.id.startswith(start)]
    return []


scenario = click.argument("scenario", shell_complete=complete_scenario)
optional_id = click.argument("conversation", metavar="[ID]", required=False, shell_complete=complete_id)
model = click.option("--model", default="", metavar="PROVIDER/ID", help="Use this model for every agent.")
