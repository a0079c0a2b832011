import os
import stat
import sys
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import click

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.open_conversation import OpenConversation
from chatlab_tui.app.reader import ConversationReader
from chatlab_tui.app.session import Session
from chatlab_tui.cli import arguments
from chatlab_tui.cli.answers import AnswerPrinter, GamePrinter
from chatlab_tui.cli.casting import download_embedded, joined, opening_for
from chatlab_tui.cli.cost_option import max_cost_option
from chatlab_tui.cli.inputs import given_files
from chatlab_tui.cli.output import report
from chatlab_tui.cli.printing import Printer
from chatlab_tui.cli.process.headless import run_headless
from chatlab_tui.config.protocols import bundled_protocol, load_protocol
from chatlab_tui.core.attachments import File, is_long, reader_of
from chatlab_tui.core.cast import Setup
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.events import RunStopped
from chatlab_tui.core.games.checks import check_enough_players
from chatlab_tui.core.games.referees import players_of
from chatlab_tui.core.history.editing import checked_text
from chatlab_tui.core.presence import check_present
from chatlab_tui.text import one_line


@click.command("ask")
@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option(
    "--model",
    "-m",
    "models",
    multiple=True,
    metavar="MODEL",
    shell_complete=arguments.complete_model,
    help="Ask this model: PROVIDER/ID or an alias. Can be repeated.",
)
@arguments.files
@click.option(
    "--scenario", metavar="NAME", shell_complete=arguments.complete_scenario, help="Ask this scenario's cast."
)
@click.option(
    "--protocol",
    metavar="NAME",
    shell_complete=arguments.complete_protocol,
    help="Follow a protocol: a bundled one, or a file.",
)
@click.option("--council", is_flag=True, help="Answer blind, rank each other, and give one verdict.")
@click.option("--continue", "-c", "latest", is_flag=True, help="Go on with the latest conversation.")
@click.option(
    "--conversation",
    "conversation_id",
    metavar="ID",
    shell_complete=arguments.complete_id,
    help="Go on with this one.",
)
@max_cost_option
@arguments.folder
@arguments.allow
@arguments.python
@arguments.output_format
def command(
    words: tuple[str, ...],
    models: tuple[str, ...],
    files: tuple[str, ...],
    scenario: str | None,
    protocol: str | None,
    council: bool,
    latest: bool,
    conversation_id: str | None,
    max_cost: float | None,
    folder: str,
    allow: tuple[str, ...],
    python: tuple[str, ...],
    output: str,
) -> int:
    """Ask one or more models, and print their answers. What is piped in is attached.

    \b
    git diff | chatlab ask "Review this" -m openai/gpt-6-luna -m ollama/phi4

    Without -m, the configured agents answer. Each is blind to the others.
    """
    continues = latest or conversation_id is not None
    if (scenario is not None and continues) or (latest and conversation_id is not None):
        raise click.UsageError("Give only one of --scenario, -c and --conversation.")
    if council and protocol is not None:
        raise click.UsageError("Give only one of --council and --protocol.")
    lab = Lab(max_cost=max_cost).load_python(python).trusting(allow, folder)
    models = tuple(lab.models_named(models))

    opening = None
    adding: Sequence[str] = ()  # models that join a stored conversation, and answer in place of its cast
    if continues:
        conversation_id, setup = _stored(lab, conversation_id)
        adding = models
    else:
        opening = opening_for(lab, scenario, models)
        setup = opening.setup
    if not (adding or setup.unmuted):
        raise InputError(f"There is no model to ask. {arguments.HOW_TO_GET_A_MODEL}")
    if not (adding or lab.config.reachable_models()):
        arguments.check_models(setup.unmuted)

    rules = None if continues else setup.protocol
    if council:
        rules = bundled_protocol("council")
    elif protocol is not None:
        rules = load_protocol(protocol, None if adding else players_of(setup))
    if rules:
        check_enough_players(rules, len(adding) or len(setup.unmuted))
    _check_stray_files(words, files)
    text, attached = _question(" ".join(words), files)
    download_embedded(lab, models)

    async def begin() -> tuple[OpenConversation, int, tuple[str, ...]]:
        conversation = await (session.start(opening) if opening else session.open(conversation_id))
        conversation.set_human_present(False)
        conversation.fill_models(lab.config.reachable_models())
        agents = joined(conversation, adding) or conversation.reader.able_to_speak()
        ids = tuple(agent.id for agent in agents)
        check_present(conversation.reader.setup, conversation.reader.path(), ids)
        if folder:
            conversation.open_folder(folder)
        question = conversation.editor.post(text, files=attached)
        if rules:
            conversation.begin(rules, players=ids)
        return conversation, question.id, ids

    session = Session(lab)
    conversation, question, agents = session.thread.submit(begin).result()
    printer = _printer(conversation.reader, question, len(agents) > 1, output, bool(rules))
    work: Callable[[], Awaitable[RunStopped]] = (
        conversation.run if rules else partial(conversation.ask_all, agents)
    )
    return run_headless(session, conversation, work, printer)


def _stored(lab: Lab, conversation_id: str | None) -> tuple[str, Setup]:
    """The whole id and the setup of a conversation to go on with. By default it is the latest."""
    store = lab.library.open(conversation_id)
    if store.ownership.activity().busy:
        raise InputError(f"That conversation is running. Join it with: chatlab open {store.id}")
    return store.id, store.setup()


def _check_stray_files(words: Sequence[str], names: Sequence[str]) -> None:
    """A shell spreads `-f *.py` over several arguments, and all but the first would become the question."""
    is_file = os.path.isfile  # pathlib raises on a name that is too long
    strays = [word for word in words if word not in names and is_file(word)]
    if names and strays:
        raise click.UsageError(
            f'{one_line(strays[0])} is a file, but has no -f. Put a pattern in quotes, as in -f "*.py", '
            "and the question too."
        )
    for word in " ".join(words).split()[:500]:
        name = word[1:].rstrip(".,;:!?")
        if word.startswith("@") and is_file(name) and name not in names:
            report(f"{one_line(name)} is only named. To attach it, add: -f {one_line(name)}")


def _question(text: str, names: Sequence[str]) -> tuple[str, list[File]]:
    files = given_files(names, piped=True)
    if not text.strip() and files and "-" not in names and files[0].attachment.name == "stdin":
        words = files[0].attachment.words(reader_of(files[0].contents))
        if files[0].attachment.kind == "text" and not is_long(words):
            return checked_text(words), files[1:]
    if not (text.strip() or files):
        raise click.UsageError('There is no question. Give one, as in: chatlab ask "Why is the sky blue?"')
    return checked_text(text, bool(files)), files


def _printer(reader: ConversationReader, question: int, named: bool, output: str, game: bool) -> Printer:
    if output == "jsonl":
        return Printer(reader, jsonl=True, after=question - 1)
    # A pager at the end of a pipe has the terminal to itself.
    watched = sys.stdout.isatty() or (sys.stderr.isatty() and stat.S_ISREG(os.fstat(1).st_mode))
    if not watched or os.environ.get("TERM") == "dumb":
        return GamePrinter(reader, question) if game else AnswerPrinter(reader, question, named)
    from chatlab_tui.cli.live_answers import LiveAnswerPrinter, LiveGamePrinter

    return LiveGamePrinter(reader, question) if game else LiveAnswerPrinter(reader, question, named)
