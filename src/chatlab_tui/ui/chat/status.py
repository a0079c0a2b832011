"""What the bars round the transcript say. These functions read the conversation, and know no widget."""

from typing import Any, Literal

from chatlab_tui import paths
from chatlab_tui.config.config import Config
from chatlab_tui.core.cast import Speaker
from chatlab_tui.core.events import Activity, Notice, Run, RunStopped
from chatlab_tui.core.games.record import game_status
from chatlab_tui.core.games.seat import SeatReader
from chatlab_tui.core.history.reading import Reader
from chatlab_tui.core.recipes import Trim
from chatlab_tui.core.usage import Spend
from chatlab_tui.text import dollars, one_line, plural
from chatlab_tui.ui.keymap import Keymap

Mode = Literal["input", "transcript", "panel", "edit", "line", "seeing as", "watching"]
_RUN_STATES = {"running": "running", "pausing": "pausing", "waiting": "your turn", "paused": "paused"}
_HINTS = {  # the word for each action
    "input": {
        "all": "ask all",
        "next": "next agent",
        "run": "run",
        "history": "transcript",
        "settings": "settings",
        "stop": "stop",
        "help": "help",
    },
    "transcript": {
        name: name for name in ("write", "edit", "delete", "undo", "regenerate", "inspect", "branch", "help")
    },
}


def totals(reader: Reader) -> list[str]:
    length, spend = reader.length(), sum(reader.spend().values(), Spend())
    spent = [f"{dollars(spend.cost)} spent"] if spend.cost else []
    spent += ["some prices unknown" if spend.cost else "price unknown"] * bool(spend.unpriced)
    return [plural(length, "message")] * bool(length) + spent


def run_state(activity: Activity, reader: SeatReader) -> tuple[str, str]:
    """In full, and in brief."""
    run, setup = activity.run, reader.setup
    has_played = any(speaker.referee for speaker in setup.speakers)
    if has_played and (not run or run.game) and (phase := game_status(setup, reader.path())):
        state = (
            "your turn"
            if reader.turn
            else "paused"
            if not run
            else {"waiting": "waiting", "running": ""}.get(run.state, run.state)
        )
        lead = state and f"{state}: "
        return lead + phase, lead + " · ".join(phase.split(" · ")[-2:])
    if run and not run.game:
        brief = f"{_RUN_STATES[run.state]} {run.progress}"
        if activity.elsewhere:
            brief += " · in another window"
            return brief, brief
        return f"{brief} · {setup.rules.order}", brief
    if activity.elsewhere:
        return "in another window", "in another window"
    if away := [setup.speaker(agent).name for agent in reader.away()]:
        return one_line(f"away: {', '.join(away)}"), f"{len(away)} away"
    return "", ""


def invitation_to_play(reader: SeatReader, activity: Activity, run_key: str) -> str:
    if turn := reader.turn:
        fields = turn.part.form.fields
        choices = {field.name: one_line(" | ".join(map(str, field.choices)), 80) for field in fields}
        lines = (f"{field.name}: {choices[field.name] or field.kind}" for field in fields)
        return f"Your turn. {'   '.join(lines) or 'Write what you say'}"
    return (
        "It is not your turn"
        if activity.busy
        else f"{run_key} {'plays on' if reader.before(None, 1) else 'starts the game'}"
    )


def invitation(reader: Reader, run: Run | None, agent: Speaker | None, key: str) -> str:
    if run and run.state == "waiting" and not run.game:
        return f"Your turn: write, or press {key} to pass"
    if not agent:
        return "Add an agent with /add NAME"
    verb = "answer in the whisper" if reader.open_whisper(agent.id) else "speak"
    return f"Write, or press {key} to let {one_line(agent.name, 24)} {verb}"


def memory(reader: Reader, agent: Speaker) -> tuple[str, Trim] | None:
    """Where the agent's memory started when it last spoke."""
    for message in reversed(reader.before(None, 3 * len(reader.setup.speakers))):
        if message.speaker == agent.id and message.generation and (recipe := message.generation.recipe):
            return (agent.name, recipe.trim) if recipe.trim else None
    return None


def hints(mode: Mode, keymap: Keymap[Any], activity: Activity, reader: SeatReader) -> list[tuple[str, str]]:
    short, run = keymap.short_name_of, activity.run
    if mode == "edit":
        return [
            (short("post"), "save"),
            ("enter", "new line"),
            (short("editor"), "$EDITOR"),
            ("esc", "cancel"),
        ]
    if mode == "line":
        return [("enter", "go"), ("esc", "cancel")]
    if mode == "panel":
        first = [("tab", "next field"), (short("settings"), "close"), (short("editor"), "$EDITOR")]
        return [*first, ("esc", "write"), (short("next"), "next agent"), (short("help"), "help")]
    if mode == "seeing as":
        return [("↑↓", "select"), (short("next"), "next agent"), ("esc", "back to everything")]
    if mode == "watching":
        first = [(short("watch"), "input"), (short("run"), "run"), (short("stop"), "stop")]
        return [*first, (short("help"), "help"), ("", run_state(activity, reader)[0])]
    running = "run" if run is None else "resume" if run.state in ("paused", "pausing") else "pause"
    words = _HINTS[mode] | {"run": running} if mode == "input" else _HINTS[mode]
    idle = "all" if activity.busy else "stop"
    shown = sorted((name for name in words if name != idle), key=lambda name: name != "stop")
    return [(short(name), words[name]) for name in shown]


def unused_keys(reader: Reader, config: Config) -> Notice | None:
    """Returns a notice if `default_model` is the embedded model, though the user has a vendor's key."""
    in_use = any(agent.model == config.default_model for agent in reader.setup.agents)
    if not (in_use and config.default_model.startswith("local/") and not reader.spend()):
        return None
    vendors = " and ".join(config.vendors_with_keys())
    advice = f"/model picks another; to use the key always, remove that line from {paths.config_file()}"
    return (
        Notice(f"You have a key for {vendors}, but default_model is the embedded model. {advice}")
        if vendors
        else None
    )


def why_stopped(reader: Reader, stop: RunStopped, run_key: str) -> Notice:
    go_on = f" {run_key} resumes." if stop.run.state == "paused" else ""
    if stop.reason == "error":
        last = reader.before(None, 1)
        in_transcript = last and last[0].generation and last[0].generation.notice == stop.detail
        return Notice(("The run stopped on that error." if in_transcript else stop.detail) + go_on, "error")
    return Notice(stop.detail + go_on)
