"""One message as rows: header, reasoning, text, files, notice and figures."""

from typing import NamedTuple

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.games.forms import label_key
from chatlab_tui.core.messages import Message
from chatlab_tui.core.recipes import Trim
from chatlab_tui.core.results.parts import Result
from chatlab_tui.text import looks, one_line, short_count
from chatlab_tui.text.as_typed import is_as_typed
from chatlab_tui.text.lines import Line, clipped, printable, wrapped
from chatlab_tui.text.markdown.document import Document
from chatlab_tui.ui.transcript.file_line import file_line
from chatlab_tui.ui.transcript.header import figures, gutter_of, header, memory_rule, phase_rule, place_mark
from chatlab_tui.ui.transcript.result_lines import (
    carries_output,
    problem_lines,
    result_rule,
    text_with_output,
)
from chatlab_tui.ui.transcript.tool_lines import footnote_lines, step_lines

MAX_NOTICE = 2000
_BLANK = Line()


class CardOptions(NamedTuple):
    """All but the message that decides a card's rows."""

    setup: Setup
    alternatives: list[int]
    selected: bool
    unfolded: bool
    stats: bool
    memory: tuple[str, Trim] | None
    result: Result | None  # of the game that this message ends, or is the output of


class Card:
    """The last row is the blank one that parts it from the next card."""

    def __init__(self, width: int, raw: bool) -> None:
        self.width, self._raw = width, raw
        self._body = Document(width, verbatim=raw)
        self._reasoning = Document(width - 2, verbatim=True, look=looks.MUTED | looks.ITALIC)
        self._shown: tuple[Message, CardOptions] | None = None
        self._parts: tuple[list[Line], ...] = ()
        self.color, self.gutter, self.tinted = "grey", " ", False
        self._quiet = False
        self.height = 0
        self.header_row = 0  # rows above it are rules
        self.fold_row: int | None = None
        self.files_row: int | None = None
        self.body_row = 0

    @property
    def body(self) -> list[Line]:
        return self._body.lines

    def show(self, message: Message, options: CardOptions) -> None:
        if self._shown == (message, options):
            return
        self._shown = (message, options)
        reply, width = message.generation, self.width
        speaker = next((s for s in options.setup.speakers if s.id == message.speaker), None)
        self.gutter, self.color = gutter_of(message, speaker)
        self.tinted = bool(speaker and speaker.human and message.kind in ("speech", "whisper"))
        self._quiet = bool(message.part and message.part.question)  # so that the answers stand out
        head = memory_rule(options.memory[0], width) if options.memory else []
        head += phase_rule(message, width) if message.part and message.part.question else []
        text = message.text
        if options.result and carries_output(message, options.result):
            head += result_rule(options.result, width)
            text = text_with_output(message, options.result)
            self.gutter = "█"
        self.header_row, self.fold_row = len(head), None
        brief_stats = options.selected and not options.stats
        head += header(message, options.setup, options.alternatives, width, options.selected, brief_stats)
        thoughts: list[Line] = []
        if reply and self._raw and ((reply.cut_at and not message.edited) or not text):
            text = reply.raw
        if reply and reply.reasoning:
            self.fold_row = len(head)
            head.append(self._fold(message, reply.reasoning, options.unfolded))
            if options.unfolded:
                self._reasoning.update(reply.reasoning)
                thoughts = self._reasoning.lines
        if message.summary and message.summary.basis and text:
            self.fold_row, unfolded = len(head), options.unfolded
            words = "▾ what it remembers" if unfolded else f"▸ {printable(one_line(text, width))}"
            head.append(Line(clipped(((words, looks.MUTED),), width)))
            text *= unfolded
        finished = message.status != "streaming"
        self._body.update(
            text,
            finished,
            finished and is_as_typed(text, bool(speaker and speaker.human and not message.summary)),
        )
        parting = [_BLANK] if thoughts and text else []
        parting += step_lines(reply, width, options.unfolded)
        self.body_row = len(head) + len(thoughts) + len(parting)
        files = [Line(file_line(message.attachments, width))] if message.attachments else []
        self.files_row = self.body_row + len(self.body) if files else None
        self._parts = (head, thoughts, parting, self.body, files, self._tail(message, options))
        self.height = sum(map(len, self._parts))

    def row(self, index: int) -> Line:
        for part in self._parts:
            if index < len(part):
                line = part[index]
                if self._quiet and part is self.body:
                    spans = (
                        (text, look if look & looks.INK else look | looks.MUTED) for text, look in line.spans
                    )
                    return line._replace(spans=tuple(spans))
                return line._replace(margin=(("  ", 0),)) if part is self._reasoning.lines else line
            index -= len(part)
        return _BLANK

    def folds_at(self, index: int) -> bool:
        """On the line of its reasoning, and on its tool calls."""
        return index == self.fold_row or self.body_row - len(self._parts[2]) <= index < self.body_row

    def step_at(self, index: int, column: int) -> int:
        """-1 on the header's ‹, 1 on its ›, and 0 elsewhere. The cells beside an arrow count as well."""
        if index != self.header_row or self._shown is None:
            return 0
        message, options = self._shown
        if not (place := place_mark(message, options.alternatives, self.width).lstrip()):
            return 0
        arrows = {-1: self.width - len(place), 1: self.width - 1}
        return next((step for step, at in arrows.items() if abs(column - at) <= 1), 0)

    def _fold(self, message: Message, reasoning: str, unfolded: bool) -> Line:
        if unfolded:
            words = "▾ reasoning"
        elif message.status == "streaming" and not message.text:
            words = f"▸ reasoning · {short_count(len(reasoning))} characters so far"
        else:
            words = f"▸ reasoning · {printable(one_line(reasoning, self.width))}"
        return Line(clipped(((words, looks.MUTED),), self.width))

    def _tail(self, message: Message, options: CardOptions) -> list[Line]:
        reply, stats = message.generation, options.stats
        lines = [*footnote_lines(reply, self.width)]
        if message.part and message.part.form.authors and message.status != "streaming":
            key = label_key(message.part.form, options.setup.labels)
            lines += wrapped(((printable(one_line(key)), looks.MUTED),), self.width)
        if reply and reply.notice:
            ink = looks.ERROR if message.status in ("failed", "interrupted") else looks.WARNING
            # The bar goes down every row, so that even without colour this is not the agent speaking.
            bar = (("! ", ink | looks.BOLD),) * (ink != looks.ERROR or bool(message.text))
            for paragraph in reply.notice[:MAX_NOTICE].strip().split("\n"):
                lines += wrapped(((printable(paragraph.rstrip()), ink | looks.ITALIC),), self.width, bar)
        if options.result and message.kind == "ruling":
            lines += problem_lines(options.result, self.width)
        if reply and stats and (parts := figures(reply)):
            lines += wrapped(((" · ".join(parts), looks.MUTED),), self.width)
        return [*lines, _BLANK]
