"""Everything under the transcript but the hints: tabs, settings, completions and the input bar."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content

from chatlab_tui.app.lab import Lab
from chatlab_tui.core.attachments import Attachment
from chatlab_tui.core.cast import Setup
from chatlab_tui.core.games.due import Due
from chatlab_tui.core.history.store import Draft
from chatlab_tui.text import looks, one_line, short_count, visible
from chatlab_tui.ui.chat.completion import Completions, legal_answers, offers
from chatlab_tui.ui.keymap import Action
from chatlab_tui.ui.transcript.file_line import file_line
from chatlab_tui.ui.widgets.bars import Bar, Tabs, muted, spread
from chatlab_tui.ui.widgets.composer import Composer

if TYPE_CHECKING:
    from chatlab_tui.ui.chat.agent_panel import AgentPanel


@dataclass
class Prompt:
    """A question that takes the draft's place: an edit (Ctrl+S saves) or a single line (Enter accepts)."""

    title: str
    text: str
    accept: Callable[[str], Awaitable[None]]
    edits: Draft | None = None  # names the text, so that an unsaved edit can be taken up again


class DraftFiles(Bar):
    """The files that go with the next message."""

    DEFAULT_CSS = "DraftFiles { display: none; padding: 0 2; }"
    _files: list[Attachment] = []

    def show(self, files: list[Attachment]) -> None:
        if files != self._files:
            self._files, self.display = files, bool(files)
            self.refresh(layout=True)

    def render(self) -> Content:
        tokens = f"about {short_count(sum(file.media_tokens for file in self._files))} tokens"
        spans = file_line(self._files, self.size.width - len(tokens) - 2) if self._files else ()
        parts = (
            muted(self, text) if look == looks.MUTED else Content.styled(text, "$primary")
            for text, look in spans
        )
        return spread(Content().join(parts), muted(self, tokens), self.size.width)


class InputArea(Vertical):
    def __init__(self, draft: str, actions: Mapping[str, Action[Any]], lab: Lab) -> None:
        super().__init__(id="input-area")
        self.tabs, self.completions, self.composer = Tabs(), Completions(), Composer(draft)
        self.files = DraftFiles()
        self.last_paste: tuple[str, list[Attachment]] | None = None  # if it became attachments
        self.panel: AgentPanel | None = None
        self.prompt: Prompt | None = None
        self.doubted = ""  # a draft that was held back once for a name or a path that looked like a slip
        self.in_flight: list[str] = []
        self.turn: Due | None = None  # the answer that a game waits for from this person
        self._actions, self._lab = actions, lab
        self._history: list[str] = []
        self._recalled: int | None = None
        self._set_aside = ""  # the draft, while a prompt has the bar

    def compose(self) -> ComposeResult:
        yield self.tabs
        yield self.completions
        yield self.files
        yield self.composer

    async def apply_settings(self) -> None:
        if self.panel:
            await self.panel.apply()

    @property
    def unsaved_text(self) -> str:
        """What has been typed into an open edit."""
        changed = self.prompt and self.prompt.edits and self.composer.text != visible(self.prompt.text)
        return self.composer.text if changed else ""

    @property
    def unsent(self) -> str:
        """The draft, after whatever was sent and is still waiting for the database."""
        return "\n\n".join(
            filter(None, (*self.in_flight, self._set_aside if self.prompt else self.composer.text))
        )

    def draft(self, agent: str) -> Draft:
        if self.prompt and self.prompt.edits and self.unsaved_text:
            return replace(self.prompt.edits, text=self.unsent, agent=agent, edit=self.unsaved_text)
        return Draft(self.unsent, agent) if self.unsent else Draft()

    def open_prompt(self, prompt: Prompt) -> None:
        self._set_aside, self.prompt = self._set_aside if self.prompt else self.composer.text, prompt
        self._load(prompt.text, prompt.title)
        self.composer.hint("")

    def give_back(self, text: str) -> None:
        """Return what could not be sent, in front of whatever has been typed since."""
        if self.prompt:
            self._set_aside = "\n\n".join(filter(None, (text, self._set_aside)))
        else:
            self.composer.fill("\n\n".join(filter(None, (text, self.composer.text))))

    def close_prompt(self) -> None:
        if self.prompt:
            self.prompt = None
            self._load(self._set_aside)

    def load_draft(self, text: str) -> None:
        self.prompt = None
        self._load(text)

    def _load(self, text: str, title: str = "") -> None:
        self.composer.load_text(visible(text))
        self.composer.move_cursor(self.composer.document.end)
        self.composer.border_title = Content(one_line(title)) if title else None
        self.composer.set_class(bool(self.prompt and self.prompt.edits), "-editing")
        self.completions.show([])

    def set_history(self, lines: list[str]) -> None:
        self._history, self._recalled = lines, None

    def forget(self) -> None:
        """After a purge, neither ↑ nor Ctrl+Z may bring the text back."""
        self.set_history([])
        self.composer.history.clear()
        self.last_paste = None

    def remember(self, text: str) -> None:
        self._recalled = None
        if text.strip() and self._history[-1:] != [text]:
            self._history.append(text)

    def recall(self, offset: int) -> bool:
        """Step through earlier input, unless the arrow is needed for the text that is there."""
        text, (row, _) = self.composer.text, self.composer.cursor_location
        browsing = self._recalled is not None and text == visible(self._history[self._recalled])
        at_edge = row == (0 if offset < 0 else self.composer.document.end[0]) or (
            self.composer.cursor_at_end_of_text
        )
        if self.prompt or (text and not (browsing and at_edge)):
            return False
        index = (self._recalled if browsing and self._recalled is not None else len(self._history)) + offset
        if 0 <= index <= len(self._history):
            self._recalled = index if index < len(self._history) else None
            self.composer.fill("" if self._recalled is None else self._history[index])
        return True

    def update_completions(self, setup: Setup) -> None:
        wanted = not (self.prompt and self.prompt.edits) and self.composer.document.line_count < 200
        typed = self.composer.before_cursor if wanted else ""
        found = offers(typed, setup, self._actions, self._lab) if wanted else []
        if self.turn and wanted and not (found or self.prompt):
            found = legal_answers(typed, self.turn.part.form)
        self.completions.show(found)

    def accept_completion(self) -> None:
        offer = self.completions.offers[self.completions.index]
        row, column = self.composer.cursor_location
        start = (row, column - len(offer.typed))
        self.composer.replace(visible(offer.text), start, (row, column), maintain_selection_offset=False)
