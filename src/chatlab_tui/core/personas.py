"""Who each person is in a conversation. `/me` adds a message that says so, and the newest one holds.

A persona is a human speaker of its own, and the person's posts are written as that speaker.
"""

from collections.abc import Iterable

from chatlab_tui.core.messages import Message


class Personas:
    """The personas on one path."""

    def __init__(self, path: Iterable[Message]) -> None:
        """`path` is oldest first, and need hold only the changes of who is there."""
        self._newest: dict[str, Message] = {}  # by the person's id
        self.given_up_at: dict[str, int] = {}  # by speaker: the message at which its person became another
        for message in path:
            if not message.played_by or message.deleted or message.hidden:
                continue
            before = self.speaker_of(message.played_by)
            if before != message.speaker:
                self.given_up_at[before] = message.id
            self._newest[message.played_by] = message

    def speaker_of(self, person: str) -> str:
        """Return the id under which this person speaks at the end of the path."""
        newest = self._newest.get(person)
        return newest.speaker if newest else person

    def introduces(self, person: str) -> bool:
        return any(message.played_by == person for message in self.introductions)

    @property
    def introductions(self) -> list[Message]:
        """The messages that agents are told of. A return to one's own name tells them nothing."""
        newest = self._newest.values()
        return [message for message in newest if message.text or message.speaker != message.played_by]
