"""A scenario's `[[messages]]` as the first messages of a conversation, with the people who speak in them."""

import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from chatlab_tui.config.scenarios import Opener
from chatlab_tui.config.toml_files import located
from chatlab_tui.core.attachments import Blob, File, check_amount
from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.history.editing import checked_text
from chatlab_tui.core.messages import Message, Presence
from chatlab_tui.core.personas import Personas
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
        self._persona_messages: list[Message] = []
        self._personas = Personas(())

    def add(self, opener: Opener) -> None:
        _check_one_kind(opener)
        if presence := self._presence_of(opener):
            message = self._presence_message(opener, presence)
        elif opener.narrate is not None:
            message = self._narration(opener, opener.narrate)
        elif opener.me is not None:
            message = self._persona(opener, opener.me)
        elif opener.speaker:
            message = self._message_of(opener, self._id_of(opener.speaker, may_be_new=True))
        else:
            raise InputError('it has no speaker. Add a line such as: speaker = "User"')
        if opener.direction:
            message = replace(message, audience=(), directs=message.audience or ())
        self.messages.append(message)

    def _author_of(self, opener: Opener) -> str:
        """Return the id of the person who gives a message that is nobody's speech."""
        if not opener.speaker:
            return self._user.id
        return self._speaker_called(opener.speaker, may_be_new=True).id

    def _presence_message(self, opener: Opener, presence: Presence) -> Message:
        usual_text = presence_text(presence, self.setup)
        text = opener.text.strip() or usual_text
        message = self._message_of(replace(opener, text=text), self._author_of(opener))
        audience = presence_audience(presence, self.setup, self.messages)
        return replace(message, presence=presence, audience=audience, narration=text != usual_text)

    def _narration(self, opener: Opener, text: str) -> Message:
        if opener.text or opener.speaker:
            raise InputError('"narrate" holds the text, and nobody speaks it. Remove "text" and "speaker".')
        message = self._message_of(replace(opener, text=text), self._user.id)
        return replace(message, narration=True)

    def _persona(self, opener: Opener, name: str) -> Message:
        if opener.files:
            raise InputError('"me" takes a description as its "text", and no files.')
        person = self.setup.speaker(self._author_of(opener))
        persona = self._known_speaker(name) or self._new_person(name)
        for speaker in (person, persona):
            if not speaker.human:
                raise InputError(f'"me" is for people, and {speaker.name} is an agent.')
        message = self._message_of(opener, persona.id)
        message = replace(message, audience=(), played_by=person.id)
        self._persona_messages.append(message)
        self._personas = Personas(self._persona_messages)
        return message

    def _message_of(self, opener: Opener, speaker_id: str) -> Message:
        files: list[File] = []
        for name in opener.files:
            files += self._read_files(name)
        attachments = tuple(file.attachment for file in files)
        check_amount(attachments)
        may_be_empty = bool(files) or opener.me is not None
        if not opener.text.strip() and not may_be_empty:
            raise InputError("its text is empty. Write some, or remove the message.")
        for file in files:
            self.contents += file.contents
        return Message(
            id=len(self.messages) + 1,
            parent=len(self.messages),
            speaker=speaker_id,
            text=checked_text(opener.text, may_be_empty),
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
        if opener.private == ():
            changes.append(Presence("public"))
        elif opener.private is not None:
            changes.append(Presence("private", self._ids_of(opener.private)))
        if not changes:
            return None
        presence = changes[0]
        if not presence.agents and presence.change == "away":
            raise InputError(f'"{presence.change}" needs at least one name.')
        return presence

    def _ids_of(self, names: Sequence[str]) -> tuple[str, ...]:
        return tuple(self._id_of(name, may_be_new=False) for name in names)

    def _id_of(self, name: str, may_be_new: bool) -> str:
        """A person who has taken a persona speaks, and is whispered to, as that persona."""
        if name not in self._ids:
            self._ids[name] = self._speaker_called(name, may_be_new).id
        return self._personas.speaker_of(self._ids[name])

    def _known_speaker(self, name: str) -> Speaker | None:
        if speaker := self.setup.find(name):
            return speaker
        if name.strip().casefold() == "user":
            return self._user
        return None

    def _speaker_called(self, name: str, may_be_new: bool) -> Speaker:
        if speaker := self._known_speaker(name):
            return speaker
        known = [speaker.name for speaker in self.setup.present]
        if not may_be_new or _looks_like_typo(name, known):
            hint = did_you_mean(name, known)
            raise InputError(f'nobody is called "{name}". {hint} List another person under "humans".')
        return self._new_person(name)

    def _new_person(self, name: str) -> Speaker:
        person = self.setup.newcomer(name, human=True)
        self.setup = self.setup.including(person)
        return person


def _check_one_kind(opener: Opener) -> None:
    kinds = [key for key in ("away", "back", "private", "narrate", "me") if getattr(opener, key) is not None]
    if opener.direction:
        kinds.append("direction")
    elif opener.to is not None:
        kinds.append("to")
    if len(kinds) > 1:
        raise InputError(f'give only one of "{kinds[0]}" and "{kinds[1]}".')


def _looks_like_typo(name: str, known: list[str]) -> bool:
    from difflib import get_close_matches

    return bool(get_close_matches(name.casefold(), [other.casefold() for other in known], cutoff=0.75))
