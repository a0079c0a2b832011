"""One conversation, stepped from a script or a notebook."""

import weakref
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any, Self, TypeVar, overload

import msgspec

from chatlab_tui.api.events import Message, Stop
from chatlab_tui.api.inputs import Source, check_type, lab_with, opening
from chatlab_tui.app.open_conversation import OpenConversation
from chatlab_tui.app.reader import ConversationReader
from chatlab_tui.app.session import Session
from chatlab_tui.core import commands, events, messages
from chatlab_tui.core.errors import ChatlabError, InputError
from chatlab_tui.core.games.referees import Functions
from chatlab_tui.core.history.changes import patched
from chatlab_tui.core.history.reading import Reader
from chatlab_tui.core.presence import check_present
from chatlab_tui.core.usage import Spend
from chatlab_tui.experiments.reports.records import known_cost
from chatlab_tui.formats.export.jsonl import message_line, outcome_fields

T = TypeVar("T")


def public_message(message: messages.Message, reader: Reader) -> Message:
    return msgspec.json.decode(message_line(message, reader.setup, reader.id), type=Message)


def public_stop(stopped: events.RunStopped, reader: ConversationReader, after: int = 0) -> Stop:
    """Only what follows the message `after` counts towards the result."""
    result = reader.result(stopped, after)
    return Stop(
        reason=stopped.reason,
        detail=stopped.detail,
        cost=known_cost(sum(reader.spend().values(), Spend())),
        output=result.output,
        complete=result.complete,
        problems=result.problems,
        **outcome_fields(stopped.outcome),
    )


def _close(session: Session) -> None:
    try:
        session.thread.submit(session.end).result()
    finally:
        session.thread.close()


class Room:
    """A new stored conversation. Each method returns when its work is done, and needs no `await`.

    A message is given as a `Message` or as its id. An interrupt stops the replies in flight.
    """

    def __init__(
        self,
        scenario: Source,
        *,
        model: str | None = None,
        functions: Functions | None = None,
        max_cost: float | None = None,
    ) -> None:
        """`max_cost` replaces the cost ceiling, for each method that calls models."""
        lab = lab_with(functions, max_cost)
        archive = opening(lab, scenario, model)
        self._session = Session(lab)
        thread = self._session.thread
        self._conversation: OpenConversation = thread.submit(self._session.start, archive).result()
        thread.submit(self._conversation.set_human_present, False).result()
        self._reader = self._conversation.reader
        self._editor = self._conversation.editor
        self._close = weakref.finalize(self, _close, self._session)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """`messages` can still be read, and `chatlab open` goes on with it."""
        self._close()

    @property
    def id(self) -> str:
        return self._conversation.id

    @property
    def messages(self) -> list[Message]:
        """The transcript: the current branch, without deleted messages."""
        return self._after(None)

    def _after(self, message_id: int | None) -> list[Message]:
        return [public_message(message, self._reader) for message in self._reader.scan(message_id)]

    @overload
    def _call(self, work: Callable[..., Awaitable[T]], *arguments: Any) -> T: ...
    @overload
    def _call(self, work: Callable[..., T], *arguments: Any) -> T: ...
    def _call(self, work: Callable[..., Any], *arguments: Any) -> Any:
        if not self._close.alive:
            raise InputError("This room is closed.")
        thread = self._session.thread
        if thread.is_current:  # it would wait for itself
            raise InputError(
                "An async function cannot use the room that called it. Make it a plain function."
            )
        try:
            return thread.submit(work, *arguments).result()
        except KeyboardInterrupt:
            with suppress(ChatlabError):
                thread.submit(self._conversation.send, commands.Stop()).result()
                thread.submit(self._conversation.idle).result()
            raise

    def _ids(self, names: str | Iterable[str]) -> tuple[str, ...]:
        wanted = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
        for name in wanted:
            check_type("name", name, str, "text")
        return tuple(dict.fromkeys(self._reader.setup.named(str(name)).id for name in wanted))

    def _message_id(self, message: Message | int) -> int:
        check_type("message", message, Message | int, "a Message or its id")
        if isinstance(message, Message) and message.conversation != self.id:
            raise InputError("That message belongs to another conversation.")
        number = message.id if isinstance(message, Message) else message
        if not any(known.id == number for known in self._reader.tree()):
            raise InputError(f"This conversation has no message {number}.")
        return number

    def post(
        self, text: str, *, speaker: str | None = None, to: str | Iterable[str] | None = None
    ) -> Message:
        """Add a message, as you or as anyone in the cast. `to` makes it a whisper. Nobody replies yet."""
        check_type("text", text, str, "text")
        check_type("speaker", speaker, str | None, "a name")
        author = self._ids(speaker)[0] if speaker else ""
        audience = None if to is None else self._ids(to)
        check_present(self._reader.setup, self._reader.path(), (author, *(audience or ())))
        return public_message(self._call(self._editor.post, text, author, audience), self._reader)

    def ask(self, agent: str) -> Message:
        """One agent's reply. If its model fails, the message has an `error`."""
        check_type("agent", agent, str, "a name")
        return self.ask_all([agent])[0]

    def ask_all(self, agents: Iterable[str] | None = None) -> list[Message]:
        """Replies written at once, blind to each other. By default, of every unmuted agent."""
        setup = self._reader.setup
        before = self._reader.head()
        ids = (
            tuple(agent.id for agent in self._reader.able_to_speak()) if agents is None else self._ids(agents)
        )
        if not ids or any(setup.speaker(speaker).human for speaker in ids):
            raise InputError("Name one or more agents to ask.")
        whisper = self._reader.open_whisper(ids[0]) if len(ids) == 1 else None

        async def work() -> None:
            self._conversation.send(commands.Ask(ids, whisper))
            await self._conversation.idle()

        self._call(work)
        replies = [message for message in self._after(before) if message.model or message.error]
        if not replies:
            raise ChatlabError("No reply came. Another process may be running this conversation.")
        return replies

    def run(self, turns: int | None = None) -> Stop:
        """Let the agents talk by the scenario's rules, or play its game on."""
        patched(self._reader.setup.rules, {"turns": turns})  # which checks it
        before = self._reader.head()
        stopped = self._call(self._conversation.run, turns)
        return public_stop(stopped, self._reader, after=0 if stopped.run.game else before)

    def narrate(self, text: str) -> Message:
        """Add a line of narration, which is nobody's speech."""
        check_type("text", text, str, "text")
        return public_message(self._call(self._editor.narrate, text), self._reader)

    def me(self, name: str, description: str = "") -> None:
        """Post under this name from now on. Agents are told the name and the description."""
        check_type("name", name, str, "a name")
        check_type("description", description, str, "text")
        self._call(self._editor.take_persona, name, description)

    def away(self, agents: str | Iterable[str]) -> None:
        """Send these agents away. They do not speak, and never hear what is said until they are back."""
        self._call(self._conversation.change_presence, messages.Presence("away", self._ids(agents)))

    def back(self, agents: str | Iterable[str] = ()) -> None:
        """Bring these agents back or, by default, everyone."""
        self._call(self._conversation.change_presence, messages.Presence("back", self._ids(agents)))

    def edit(self, message: Message | int, text: str) -> Message:
        """Change a message in place. In a game, what follows from it changes too."""
        check_type("text", text, str, "text")
        number = self._message_id(message)
        self._call(self._editor.edit, number, text)
        return public_message(self._reader.message(number), self._reader)

    def delete(self, message: Message | int) -> None:
        self._call(self._editor.delete, self._message_id(message))

    def branch(self, message: Message | int) -> None:
        """End the transcript at this message, which may be on any branch. What followed is kept."""
        self._call(self._editor.branch, self._message_id(message))
