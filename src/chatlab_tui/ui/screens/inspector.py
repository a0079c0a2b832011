"""What was sent for a reply and what came back, or what an agent would be sent next."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby

import msgspec
from msgspec.structs import asdict
from textual import work
from textual.widget import Widget

from chatlab_tui.app.open_conversation import OpenConversation
from chatlab_tui.app.session import Session
from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.errors import ChatlabError
from chatlab_tui.core.history.reading import Revision
from chatlab_tui.core.inspection import Inspection
from chatlab_tui.core.labels import speaker_label
from chatlab_tui.core.messages import Generation, Message
from chatlab_tui.core.prompts.trimming import request_tokens
from chatlab_tui.core.requests import Media
from chatlab_tui.core.tool_types import WEB, ToolSpec, ToolUse
from chatlab_tui.core.tool_words import footnotes, outcome
from chatlab_tui.text import dollars, one_line, plural
from chatlab_tui.ui.screens.sections import Section, Sections
from chatlab_tui.ui.widgets.dialog import Page
from chatlab_tui.ui.widgets.form import as_text

_LISTED = 20  # names


def _facts(**facts: object) -> str:
    return "\n".join(f"{name.replace('_', ' '):14}{value}" for name, value in facts.items() if value != "")


def _shown(part: str | Media) -> str:
    return part if isinstance(part, str) else f" ‹the file itself: {part.attachment.facts}›"


def _heading(message: Message, names: dict[str, str]) -> str:
    return speaker_label(message, names[message.speaker])


def request_sections(seen: Inspection, sent: bool) -> Iterator[Section]:
    request = seen.request
    names = {speaker.id: speaker.name for speaker in seen.setup.speakers}
    settings = {name: as_text(value) for name, value in asdict(request.settings).items()}
    stop = msgspec.json.encode(request.stop).decode() if request.stop else ""
    facts = _facts(model=request.model, view=seen.recipe.view, **settings, stop=stop)
    yield Section("Request", _request_note(seen, sent), facts)
    yield Section("system", "" if request.system else "none", request.system)
    if seen.recipe.tools:
        yield _tools_section(seen.recipe.tools)
    # Not strict: the embedded model's script is a last run of pieces that is sent as the prefill.
    for turn, (_, run) in zip(request.messages, groupby(seen.pieces, lambda piece: piece.role), strict=False):
        sources = [_heading(piece.message, names) if piece.message else "chatlab" for piece in run]
        origin = ", ".join(sources[:_LISTED])
        if len(sources) > 1:
            origin = f"{len(sources)} messages merged into one turn: {origin}"
        yield Section(turn.role, origin, "".join(map(_shown, turn.parts())))
    if request.prefill:
        yield Section("assistant", "begun for the model", request.prefill)
    for reason, left_out in seen.left_out.items():
        lines = [f"{_heading(m, names)}: {one_line(m.gist, 60)}" for m in left_out.newest]
        yield Section("Left out", f"{reason}, {plural(left_out.count, 'message')}", "\n".join(lines))


def _request_note(seen: Inspection, sent: bool) -> str:
    if not sent:
        return f"about {request_tokens(seen.request):,} tokens"
    if seen.exact:
        return "exactly what was sent"
    if "purged" in seen.left_out:
        return "DIFFERS from what was sent (a purge)"
    return "DIFFERS from what was sent"


def _tools_section(tools: Sequence[ToolSpec]) -> Section:
    described = []
    for tool in tools:
        if tool.name != WEB:
            described.append(
                f"{tool.name}: {tool.description}\n{msgspec.json.encode(tool.parameters).decode()}"
            )
    if any(tool.name == WEB for tool in tools):
        described.append(f"{WEB}: the provider's own search")
    return Section("tools", plural(len(tools), "tool"), "\n\n".join(described))


def reply_sections(message: Message, reply: Generation) -> Iterator[Section]:
    use = reply.tool_use or ToolUse()
    for number, step in enumerate(use.steps, 1):
        if step.text:
            yield Section(f"Step {number}", "heard by no other agent", step.text)
        for call in step.calls:
            about = f"{one_line(call.name, 80)}, {outcome(call)}"
            yield Section(f"Step {number}", about, f"{call.arguments}\n\n{call.result}".strip())
    if notes := footnotes(use):
        yield Section("Sources" if use.sources else "Tools", "", "\n".join(notes))
    yield Section("Raw reply", f"cut at {reply.cut_at}'s label" if reply.cut_at else "", reply.raw)
    if reply.reasoning:
        yield Section("Reasoning", "sent to no agent", reply.reasoning)
    yield Section("Outcome", "", _outcome_facts(message, reply))


def _outcome_facts(message: Message, reply: Generation) -> str:
    facts = {"status": message.status, "finish_reason": reply.finish, "notice": reply.notice}
    if usage := reply.usage:
        estimated = " (estimated)" if usage.estimated else ""
        facts["input"] = f"{usage.input:,} tokens, {usage.cached:,} cached{estimated}"
        facts["output"] = f"{usage.output:,} tokens, {usage.reasoning:,} of reasoning"
        if usage.searches:
            facts["searches"] = str(usage.searches)
        facts["cost"] = dollars(reply.cost)
    if reply.first_token_seconds is not None:
        facts["first_token"] = f"{reply.first_token_seconds:.2f} s"
    if reply.tokens_per_second:
        facts["speed"] = f"{reply.tokens_per_second:.0f} tokens/s"
    return _facts(**facts)


def revision_sections(revisions: list[Revision], setup: Setup) -> Iterator[Section]:
    for number, revision in enumerate(revisions, 1):
        author = setup.speaker(revision.author).name if revision.author else "someone"
        when = datetime.fromtimestamp(revision.at).strftime("%Y-%m-%d %H:%M:%S")
        yield Section(f"Revision {number}", f"by {author}, {when}", revision.text)


class Inspector(Page[None]):
    BINDINGS = [
        ("right,l,ctrl+n,tab", "step(1)"),
        ("left,h,shift+tab", "step(-1)"),
        ("y", "copy"),
        ("i,q", "cancel"),
    ]
    hints = (("↑↓", "scroll"), ("←→", "each agent's next request"), ("y", "copy"), ("esc", "close"))

    def __init__(
        self,
        session: Session,
        conversation: OpenConversation,
        message: Message | None = None,
        agent: Speaker | None = None,
    ) -> None:
        super().__init__()
        self._thread = session.thread
        self._conversation = conversation
        reader = conversation.reader
        self._subjects: list[Message | Speaker] = [message] if message else []  # what ← and → step through
        for each in reader.setup.agents:
            if not reader.restricted or each.player == conversation.editor.id:
                self._subjects.append(each)
        self._at = self._subjects.index(agent) if agent else 0
        self.view = Sections()

    def body(self) -> Iterable[Widget]:
        yield self.view

    async def on_mount(self) -> None:
        await self.action_step(0)

    async def action_step(self, offset: int) -> None:
        self._at = (self._at + offset) % len(self._subjects)
        self._show(self._subjects[self._at])

    @work(exclusive=True)  # a preview may have to wait for an SDK to load
    async def _show(self, subject: Message | Speaker) -> None:
        try:
            if isinstance(subject, Speaker):
                await self._show_next_request(subject)
            else:
                await self._show_message(subject)
        except ChatlabError as error:
            self.complain(error)

    async def _show_next_request(self, agent: Speaker) -> None:
        self.title_bar.show(f"The next request for {agent.name}")
        seen = await self._thread.call(self._conversation.next_request, agent.id)
        self.view.show(list(request_sections(seen, sent=False)))

    async def _show_message(self, message: Message) -> None:
        reader = self._conversation.reader
        name = reader.setup.speaker(message.speaker).name
        past = await self._thread.call(self._conversation.past_request, message.id)
        if past:
            self.title_bar.show(f"What was sent for {name}'s reply")
            sections = list(request_sections(past, sent=True))
        else:
            self.title_bar.show(f"{name}'s message")
            is_withheld = message.generation is not None and reader.restricted
            note = "its request is not for your seat" if is_withheld else "no request"
            sections = [Section("Text", note, message.text)]
        for file in message.attachments:
            sections.append(Section(one_line(file.name), file.facts, f"SHA-256 {file.digest}"))
        if message.generation:
            sections += reply_sections(message, message.generation)
        sections += revision_sections(reader.revisions(message), reader.setup)
        self.view.show(sections)

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(self.view.text)
        self.inform("Sent to the terminal's clipboard. Some terminals drop that.")
