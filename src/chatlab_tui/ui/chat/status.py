"""What the bars round the transcript say about the conversation's state."""

from itertools import islice
from typing import TYPE_CHECKING

from chatlab_tui import paths
from chatlab_tui.core.cast import Speaker
from chatlab_tui.core.events import Notice, RunStopped
from chatlab_tui.core.messages import Message
from chatlab_tui.core.recipes import Trim
from chatlab_tui.core.usage import Spend
from chatlab_tui.text import one_line, plural, short_count
from chatlab_tui.ui.chat.key_routing import scope_of

if TYPE_CHECKING:
    from chatlab_tui.ui.chat.screen import ChatScreen

_RUN_STATES = {"running": "auto", "pausing": "pausing", "waiting": "your turn", "paused": "paused"}
_HINTS = {  # the word for each action
    "input": {"next": "next agent"} | {name: name for name in ("settings", "run", "stop", "history", "help")},
    "transcript": {
        name: name for name in ("write", "edit", "delete", "undo", "regenerate", "inspect", "branch", "help")
    },
}


def only_grew(chat: "ChatScreen", message: Message) -> bool:
    """Whether this is just more of a reply, which changes nothing in the bars."""
    return message.status == "streaming" and bool(message.text) and not message.deleted


def refresh(chat: "ChatScreen") -> None:
    reader, setup, chosen = chat.conversation.reader, chat.setup, chat.chosen
    length, spend = reader.length(), sum(reader.spend().values(), Spend())
    totals = [plural(length, "message")] if length else []
    if spend.requests:
        totals += [f"{short_count(spend.tokens)} tokens", spend.price_text]
    title = f"As {chat.seeing_as.name} knows it" if chat.seeing_as else setup.title or "chatlab"
    chat.title_bar.show(title, *totals)
    chat.input.tabs.show(setup.agents, chosen.id if chosen else "", run_state(chat))
    if chat.input.panel:
        chat.input.panel.show(chosen)
    if not chat.input.prompt:
        chat.input.composer.hint(_invitation(chat))
    memory = None if chat.seeing_as or not chosen else _memory(chat, chosen)
    if chat.transcript.memory != memory:
        chat.transcript.memory = memory
    placeholder = "" if length else _first_steps(chat)
    if chat.transcript.placeholder != placeholder:
        chat.transcript.placeholder = placeholder
    refresh_hints(chat)


def run_state(chat: "ChatScreen") -> str:
    activity = chat.conversation.activity
    parts = ["elsewhere"] if activity.elsewhere else []
    if run := activity.run:
        parts.insert(0, f"{_RUN_STATES[run.state]} {run.done}/{run.turns}")
        if not activity.elsewhere:
            parts.append(chat.setup.rules.order)
    return " · ".join(parts)


def open_whisper(chat: "ChatScreen", agent: Speaker) -> tuple[str, ...] | None:
    """The audience of a reply asked for now, if the last that this agent heard was a whisper."""
    last = next(
        (
            m
            for m in islice(chat.conversation.reader.scan(backwards=True, size=10), 50)
            if m.reaches(agent.id)
        ),
        None,
    )
    if last and last.audience and last.speaker != agent.id:
        return tuple(dict.fromkeys((*last.audience, last.speaker)))
    return None


def _invitation(chat: "ChatScreen") -> str:
    key, run = chat.keymap.name_of("send"), chat.conversation.activity.run
    if run and run.state == "waiting":
        return f"Your turn: write, or press {key} to pass"
    if not (agent := chat.chosen):
        return "Add an agent with /add NAME"
    verb = "answer in the whisper" if open_whisper(chat, agent) else "speak"
    return f"Write, or press {key} to let {one_line(agent.name, 24)} {verb}"


def _first_steps(chat: "ChatScreen") -> str:
    key = chat.keymap.name_of
    return (
        f"{key('send')} lets the chosen agent speak, and {key('next')} chooses another.\n"
        f"{key('run')} lets them talk among themselves.\n"
        "Type / for commands, or /new for a ready-made scenario."
    )


def _memory(chat: "ChatScreen", agent: Speaker) -> tuple[str, Trim] | None:
    """Where the agent's memory started when it last spoke."""
    for message in reversed(chat.conversation.reader.before(None, 3 * len(chat.setup.speakers))):
        if message.speaker == agent.id and message.generation and (recipe := message.generation.recipe):
            return (agent.name, recipe.trim) if recipe.trim else None
    return None


def refresh_hints(chat: "ChatScreen") -> None:
    scope, short = scope_of(chat), chat.keymap.short_name_of
    if prompt := chat.input.prompt:
        accept = (short("post"), "save") if prompt.multiline else ("enter", "go")
        hints = [
            accept,
            *([("enter", "new line")] * prompt.multiline),
            *([(short("editor"), "$EDITOR")] * prompt.multiline),
            ("esc", "cancel"),
        ]
    elif scope == "panel":
        hints = [("tab", "next field"), (short("settings"), "close"), (short("editor"), "$EDITOR")]
        hints += [("esc", "write"), (short("next"), "next agent"), (short("help"), "help")]
    elif chat.seeing_as:
        hints = [("↑↓", "select"), (short("next"), "next agent"), ("esc", "back to everything")]
    elif not chat.input.display:
        hints = [(short("watch"), "input"), (short("run"), "run"), (short("stop"), "stop")]
        hints += [(short("help"), "help"), ("", run_state(chat))]
    else:
        run = chat.conversation.activity.run
        running = "run" if run is None else "go on" if run.state in ("paused", "pausing") else "pause"
        hints = [(short(name), running if name == "run" else word) for name, word in _HINTS[scope].items()]
    chat.hint_bar.show(hints)


def mention_unused_keys(chat: "ChatScreen") -> None:
    """The welcome screen makes the embedded model the default, which then outranks any key set later."""
    config = chat.lab.config
    embedded = config.default_model.startswith("local/")
    if not embedded or all(agent.model != config.default_model for agent in chat.setup.agents):
        return
    if not chat.conversation.reader.spend() and (vendors := config.vendors_with_keys()):
        chat.hint_bar.tell(
            Notice(
                f"You have a key for {' and '.join(vendors)}, but default_model is the embedded model. "
                f"/model picks another; to use the key always, remove that line from {paths.config_file()}"
            ),
            None,
        )


def why_stopped(chat: "ChatScreen", stop: RunStopped) -> Notice:
    go_on = f" {chat.keymap.name_of('run')} goes on." if stop.run.state == "paused" else ""
    if stop.reason == "error":
        last = chat.conversation.reader.before(None, 1)
        in_transcript = last and last[0].generation and last[0].generation.notice == stop.detail
        return Notice(("The run stopped on that error." if in_transcript else stop.detail) + go_on, "error")
    return Notice(stop.detail + go_on)
