"""Putting a conversation together from another program's file, and keeping count of what is left out."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from chatlab_tui.config.config import Config
from chatlab_tui.core.attachments import Blob, File, check_amount
from chatlab_tui.core.cast import MAX_NAME, Setup, Speaker
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.history.editing import checked_text
from chatlab_tui.core.messages import ROOT, Generation, Message
from chatlab_tui.core.replies.cleaning import without_reasoning
from chatlab_tui.formats.importing.containers.json_nodes import Node
from chatlab_tui.formats.importing.containers.spool import Spool
from chatlab_tui.formats.importing.containers.zip_file import ZipFile
from chatlab_tui.text import one_line, plural

MAX_SPEAKERS = 1000
MAX_NAMED, MAX_NAMED_ALIKE = 100, 20  # of the conversations that are skipped: in all, and for one cause


class ImportContext:
    """What the conversations of one file share: whose they become, and what that user must be told."""

    def __init__(self, config: Config, progress: Callable[[int], object]) -> None:
        self.config, self._progress, self._read = config, progress, 0
        self.models = config.reachable_models()
        self.barren = 0  # records since the last that held a conversation
        self.file_name = ""  # of the file being read, which may be one in a zip
        self.zip: ZipFile | None = None
        self.position = 0  # of the record being read, in an export
        self.refused: Counter[str] = Counter()  # conversations, by cause
        self._named: list[str] = []
        self._skipped: Counter[str] = Counter()
        self._remarks: dict[str, None] = {}

    def count_message(self) -> None:
        self._read += 1
        if self._read % 5000 == 0:
            self.show_progress()

    def show_progress(self) -> None:
        self._progress(self._read)

    def refuse(self, what: str, cause: str) -> None:
        """Go on without one conversation of an export."""
        self.refused[cause] += 1
        if len(self._named) < MAX_NAMED and self.refused[cause] <= MAX_NAMED_ALIKE:
            self._named.append(f"Skipped {what}: {cause}")

    @property
    def refusals(self) -> list[str]:
        rest = self.refused.total() - len(self._named)
        return self._named + ([f"Skipped {rest:,} more."] if rest else [])

    def skip(self, noun: str, count: int = 1) -> None:
        self._skipped[noun] += count

    def skip_fields(self, node: Node, nouns: dict[str, str]) -> None:
        """Count each of these fields that is set; a list counts for its length."""
        for key, noun in nouns.items():
            if node.has(key) and (value := node.value[key]) and value != "[]":
                self.skip(noun, sum(1 for _ in node.get(key).items()) if isinstance(value, list) else 1)

    def remark(self, sentence: str) -> None:
        self._remarks[sentence] = None

    def spare_model(self, number: int, provider: str = "") -> str:
        """For a cast's agent of this number, counted from 0. Those of `provider` come first."""
        models = [model for model in self.models if model.startswith(f"{provider}/")] or self.models
        return models[number % len(models)] if models else ""

    @property
    def notes(self) -> list[str]:
        skipped = ", ".join(plural(count, noun) for noun, count in self._skipped.items())
        return ([f"Skipped {skipped}."] if skipped else []) + list(self._remarks)


def plain_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


class ConversationBuilder:
    def __init__(
        self,
        context: ImportContext,
        title: str = "",
        premise: str = "",
        created: float | None = None,
        provider: str = "",
    ) -> None:
        self._context, self._provider = context, provider
        self.setup = Setup(title=one_line(title, 200), premise=plain_lines(premise).strip())
        self.head = ROOT
        self._messages, self._contents = Spool(Message), Spool(Blob)
        self._created = created
        self._agents: set[str] = set()
        self._ids: dict[tuple[str, bool], str] = {}
        self._clock = time.time() if created is None else created

    def speaker(self, name: str, human: bool) -> str:
        """The id of whoever has this name, who joins the cast if new. A nameless human is the user."""
        if known := self._ids.get((name.casefold(), human)):
            return known
        name = one_line(name, MAX_NAME - 20) or (self._context.config.user.name if human else "Assistant")
        key = (name.casefold(), human)
        if key not in self._ids:
            if len(self._ids) == MAX_SPEAKERS:
                raise InputError(f"a conversation can have at most {MAX_SPEAKERS:,} speakers.")
            # The user's own name stays free, so that they can join.
            while self.setup.find(name) or (not human and self._is_user(name)):
                name += " (human)" if human else " (agent)"
            model = "" if human else self._context.spare_model(len(self.setup.agents), self._provider)
            speaker = self.setup.newcomer(name, human=human, model=model)
            self.setup, self._ids[key] = self.setup.including(speaker), speaker.id
            self._agents |= set() if human else {speaker.id}
        return self._ids[key]

    def _is_user(self, name: str) -> bool:
        return name.casefold().split() == self._context.config.user.name.casefold().split()

    def change(self, speaker: Speaker, **fields: Any) -> None:
        self.setup = self.setup.including(replace(speaker, **fields))

    def add(
        self,
        speaker: str,
        text: str,
        source: Node,
        created: float | None = None,
        files: Sequence[File] = (),
        **fields: Any,
    ) -> None:
        """Add a message after `head`, and move that on. An empty one is skipped."""
        if speaker in self._agents and (cleaned := without_reasoning(text)).text != text:
            made, text = fields.get("generation") or Generation(model=""), cleaned.text
            reasoning = "\n".join(filter(None, (made.reasoning, cleaned.reasoning)))
            fields["generation"] = replace(made, reasoning=reasoning)
        made = fields.get("generation")
        if not (text.strip() or files or (made and made.reasoning)):
            self._context.skip("empty message")
            return
        with source.blamed():
            words = checked_text(plain_lines(text)) if text.strip() else ""
            check_amount(attachments := tuple(file.attachment for file in files))
        for content in (content for file in files for content in file.contents):
            self._contents.append(content, len(content.data))
        self._clock = self._clock if created is None else created
        self._created = self._clock if self._created is None else self._created
        number = len(self._messages) + 1
        self._messages.append(
            Message(
                id=number,
                parent=self.head,
                speaker=speaker,
                text=words,
                created=self._clock,
                attachments=attachments,
                **fields,
            ),
            len(words) + len(made.reasoning if made else ""),
        )
        self.head = number
        self._context.count_message()

    def archive(self) -> Archive:
        """Anyone who imports a conversation needs someone to answer, so a cast is never empty."""
        if not self.setup.agents:
            self.speaker("", human=False)
        return Archive(
            setup=self.setup,
            messages=self._messages.finished(),
            contents=self._contents.finished(),
            head=self.head,
            created=self._created,
        )
