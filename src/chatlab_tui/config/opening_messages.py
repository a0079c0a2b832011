"""A scenario's `[[messages]]` as the first messages of a conversation, with the people who speak in them."""

import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from chatlab_tui.config.scenarios import Opener
from chatlab_tui.config.toml_files import located
from chatlab_tui.core.attachments import Blob, File, check_amount
from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.hearing import listener_on
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.history.editing import checked_text
from chatlab_tui.core.messages import Message, Presence
from chatlab_tui.core.presence import presence_audience, presence_text

ReadFiles = Callable[[str], list[File]]


def with_messages(setup: Setup, user: Speaker, openers: Sequence[Opener], read_files: ReadFiles) -> Archive:
    """Return a conversation that holds these messages. `user` is in the setup already."""
    opening = _Opening(setup, user, read_files)
    for number, opener in enumerate(openers, 1):
        with located(f"messages #{number}"):
            opening.add(opener)
    return Archive(
        setup=opening.setup, messages=opening.messages, contents=opening.contents, head=len(openers)
    )


class _Opening:
    def __init__(self, setup: Setup, user: Speaker, read_files: ReadFiles) -> None:
        self.setup = setup  # which grows by each new person who speaks
        self.messages: list[Message] = []
        self.contents: list[Blob] = []
        self._user = user
        self._read_files = read_files
        self._ids: dict[str, str] = {}  # by name; an opening may have very many messages
        self._now = time.time()

    def add(self, opener: Opener) -> None:
        presence = self._presence_of(opener)
        if presence:
            text = opener.text.strip() or presence_text(presence, self.setup)
            opener = replace(opener, speaker=opener.speaker or self._user.name, text=text)
        elif not opener.speaker:
            raise InputError('it has no speaker. Add a line such as: speaker = "User"')

        message = self._message_of(opener)
        if opener.direction:
            message = replace(message, audience=(), directs=message.audience or ())
        if presence:
            audience = presence_audience(presence, self._agents_here())
            message = replace(message, presence=presence, audience=audience)
        self.messages.append(message)

    def _message_of(self, opener: Opener) -> Message:
        files: list[File] = []
        for name in opener.files:
            files += self._read_files(name)
        attachments = tuple(file.attachment for file in files)
        check_amount(attachments)
        if not opener.text.strip() and not files:
            raise InputError("its text is empty. Write some, or remove the message.")
        for file in files:
            self.contents += file.contents
        return Message(
            id=len(self.messages) + 1,
            parent=len(self.messages),
            speaker=self._id_of(opener.speaker, may_be_new=True),
            text=checked_text(opener.text, bool(files)),
            attachments=attachments,
            created=self._now,
            audience=None if opener.to is None else self._ids_of(opener.to),
            pinned=opener.pinned,
            hidden=opener.hidden,
        )

    def _presence_of(self, opener: Opener) -> Presence | None:
        changes = []
        if opener.away is not None:
            changes.append(Presence("away", self._ids_of(opener.away)))
        if opener.back is not None:
            changes.append(Presence("back", self._ids_of(opener.back)))
        if opener.private is not None:
            changes.append(Presence("private", self._ids_of(opener.private)))
        if not changes:
            return None
        if len(changes) > 1 or opener.to is not None or opener.direction:
            raise InputError('give only one of "away", "back", "private", "to" and "direction".')
        presence = changes[0]
        if not presence.agents and presence.change != "back":
            raise InputError(f'"{presence.change}" needs at least one name.')
        return presence

    def _agents_here(self) -> tuple[str, ...]:
        ids = [agent.id for agent in self.setup.agents]
        return tuple(agent_id for agent_id in ids if not listener_on(self.messages, agent_id).is_away)

    def _ids_of(self, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(self._id_of(name, may_be_new=False) for name in names)

    def _id_of(self, name: str, may_be_new: bool) -> str:
        if name not in self._ids:
            self._ids[name] = self._speaker_called(name, may_be_new).id
        return self._ids[name]

    def _speaker_called(self, name: str, may_be_new: bool) -> Speaker:
        if speaker := self.setup.find(name):
            return speaker
        if name.strip().casefold() == "user":
            return self._user
        known = [speaker.name for speaker in self.setup.present]
        if not may_be_new or _looks_like_typo(name, known):
            hint = did_you_mean(name, known)
            raise InputError(f'nobody is called "{name}". {hint} List another person under "humans".')
        person = self.setup.newcomer(name, human=True)  # such as a narrator
        self.setup = self.setup.including(person)
        return person


def _looks_like_typo(name: str, known: list[str]) -> bool:
    from difflib import get_close_matches

    return bool(get_close_matches(name.casefold(), [other.casefold() for other in known], cutoff=0.75))
