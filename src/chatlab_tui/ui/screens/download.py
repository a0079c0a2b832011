"""Fetching an embedded model."""

from chatlab_tui.ui.chat import ChatScreen


async def offer_download(chat: ChatScreen, model: str) -> None:
    """Called after the user has picked or typed `model` for an agent, whatever its provider."""
