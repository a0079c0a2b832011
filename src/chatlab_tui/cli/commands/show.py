import click

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.project import current_project
from chatlab_tui.app.reader import ConversationReader
from chatlab_tui.cli import arguments
from chatlab_tui.cli.output import report, say
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.results.for_scripts import first_code_block
from chatlab_tui.core.results.parts import Result, problem_of


@click.command("show")
@arguments.optional_id
@click.option(
    "--message",
    "number",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help="Print this message, by the number that search gives.",
)
@arguments.extract
def command(conversation: str | None, number: int | None, extract: bool) -> int:
    """Print a conversation's last result, as `ask` did, or one message.

    Without an ID, it is the conversation that `ask -c` would go on with.
    """
    library = Lab().library
    store = library.latest_in(current_project()) if conversation is None else library.open(conversation)
    reader = ConversationReader(Conversation(store))
    if number is not None and number >= store.next_id():
        raise InputError(f"This conversation has no message {number}. Its last is {store.next_id() - 1}.")
    result = reader.result(after=_last_question(reader)) if number is None else _message(reader, number)
    if extract:
        if len(result.messages) > 1:
            numbers = ", ".join(str(reply.id) for reply in result.messages)
            raise InputError(f"This result has several replies. Choose one with --message: {numbers}.")
        result = first_code_block(result)
    if result.output is not None:
        say(result.output)
    for problem in result.problems:
        report(problem)
    return result.exit_code


def _last_question(reader: ConversationReader) -> int:
    """An earlier answer must not pass for the answer to a question that got none."""
    for message in reversed(reader.path()):
        is_said = message.kind in ("speech", "whisper") and not message.deleted
        if is_said and reader.setup.speaker(message.speaker).human:
            return message.id
    return 0


def _message(reader: ConversationReader, number: int) -> Result:
    if reader.restricted:
        raise InputError("A game with seated players is on, and its messages may be secret.")
    message = reader.message(number)
    if message.deleted:
        raise InputError(f"Message {number} has been deleted.")
    if problem := problem_of(message, reader.setup):
        return Result(output=message.text or None, problems=(problem,))
    return Result(output=message.text, complete=True)
