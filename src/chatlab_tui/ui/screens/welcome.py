"""The first run, and /connect."""

from chatlab_tui.ui.chat import ChatScreen


async def welcome(chat: ChatScreen) -> None:
    """Called by /connect, and after the first frame when no agent has a model and none is reachable.

    Opens its screens with `chat.open(screen, then)` and returns at once. With the user's choice:
    `chat.lab.config = ...`, `await chat.host.call(chat.lab.models.reconfigure, config)`, then
    `await chat.call(chat.seat.fill_models, [model])` for a cast that is there, or
    `await chat.perform("new", scenario)` and `await chat.perform("run")`.
    """
    chat.tell("No model is set up. Set a vendor's API key, or add a provider to your config.", "warning")
