"""The library of conversations: list, search, preview, and what can be done to one."""

from chatlab_tui.ui.screens.browse.screen import BrowseScreen

__all__ = ["BrowseScreen"]
