"""What the bars say of the conversation and its run. These functions know no widget."""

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

_RUN_STATES = {"running": "running", "pausing": "pausing", "waiting": "your turn", "paused": "paused"}


def totals(reader: Reader) -> list[str]:
    """The number of messages and their cost, for the title bar."""
    parts = []
    if length := reader.length():
        parts.append(plural(length, "message"))
    spend = sum(reader.spend().values(), Spend())
    if spend.cost:
        parts.append(f"{dollars(spend.cost)} spent")
    if spend.unpriced:
        parts.append("some prices unknown" if spend.cost else "price unknown")
    return parts


def waits_for_user(activity: Activity) -> bool:
    """Whether a run, outside a game, has come to the user's turn."""
    run = activity.run
    return run is not None and run.state == "waiting" and not run.game


def _game_state(run: Run | None, reader: SeatReader) -> str:
    """What stands before a game's phase. Nothing does while it simply runs."""
    if reader.turn:
        return "your turn: "
    if run is None:
        return "paused: "
    return "" if run.state == "running" else f"{run.state}: "


def run_state(activity: Activity, reader: SeatReader) -> tuple[str, str]:
    """The state of the run or the game, in full and in brief."""
    run = activity.run
    setup = reader.setup
    has_played = any(speaker.referee for speaker in setup.speakers)
    if has_played and (run is None or run.game):
        phase = game_status(setup, reader.path())
        if phase:
            state = _game_state(run, reader)
            brief_phase = " · ".join(phase.split(" · ")[-2:])
            return state + phase, state + brief_phase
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


def memory(reader: Reader, agent: Speaker) -> tuple[str, Trim] | None:
    """The agent's name and where its memory started when it last spoke, or None if it forgot nothing."""
    for message in reversed(reader.before(None, 3 * len(reader.setup.speakers))):
        recipe = message.generation.recipe if message.generation else None
        if recipe and message.speaker == agent.id:
            return (agent.name, recipe.trim) if recipe.trim else None
    return None


def unused_keys(reader: Reader, config: Config) -> Notice | None:
    """A notice for a new conversation that uses the embedded model by default, though a vendor has a key."""
    in_use = any(agent.model == config.default_model for agent in reader.setup.agents)
    if not in_use or not config.default_model.startswith("local/") or reader.spend():
        return None
    vendors = " and ".join(config.vendors_with_keys())
    if not vendors:
        return None
    advice = f"/model picks another; to use the key always, remove that line from {paths.config_file()}"
    return Notice(f"You have a key for {vendors}, but default_model is the embedded model. {advice}")


def why_stopped(reader: Reader, stop: RunStopped, run_key: str) -> Notice:
    how_to_resume = f" {run_key} resumes." if stop.run.state == "paused" else ""
    if stop.reason == "error":
        last = reader.before(None, 1)
        in_transcript = last and last[0].generation and last[0].generation.notice == stop.detail
        reason = "The run stopped on that error." if in_transcript else stop.detail
        return Notice(reason + how_to_resume, "error")
    return Notice(stop.detail + how_to_resume)
