"""chatlab list"""

from typing import TYPE_CHECKING

import click

from chatlab_tui.cli.output import report, say
from chatlab_tui.text import one_line
from chatlab_tui.text.columns import table as table

if TYPE_CHECKING:
    from chatlab_tui.core.history.listing import Summary


@click.command("list", short_help="List conversations, with what is running and its spend.")
@click.option("--limit", type=click.IntRange(1, 10**9), metavar="N", help="Only the N newest.")
@click.option("--format", "name", type=click.Choice(["table", "jsonl"]), default="table", show_default=True)
def command(limit: int | None, name: str) -> None:
    """List conversations, newest first. Whatever is running is always there, at the top."""
    from chatlab_tui.app.lab import Lab

    library = Lab().library
    running = [library.summary(records) for records in library.running()]
    summaries = list({summary.id: summary for summary in running + library.summaries(limit)}.values())
    if not summaries:
        report("There are no conversations yet. Start one with: chatlab")
    elif name == "jsonl":
        say("\n".join(map(_line, summaries)))
    else:
        rows = list(map(_row, summaries))
        headings = ("ID", "UPDATED", "MESSAGES", "SPENT", "STATE", "TITLE", "AGENTS")
        used = [heading if any(cells) else "" for heading, *cells in zip(headings, *rows, strict=True)]
        say(table([used, *rows]))


def _row(summary: "Summary") -> tuple[str, ...]:
    return (
        summary.id,
        summary.when,
        str(summary.length),
        summary.spend.price_text if summary.spend.requests else "",
        summary.state,
        one_line(summary.title, 48),
        one_line(", ".join(summary.agents), 48),
    )


def _line(summary: "Summary") -> str:
    from chatlab_tui.formats.json_text import dumps

    spend = summary.spend
    return dumps(
        {
            "type": "conversation",
            "id": summary.id,
            "title": summary.title,
            "agents": summary.agents,
            "messages": summary.length,
            "updated": summary.updated,
            "running": summary.activity.busy,
            "tokens": spend.tokens,
            "cost": None if spend.unpriced else spend.cost,
        }
    )
