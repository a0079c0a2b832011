"""The facts that agents are told when they come up."""

from collections.abc import Iterable

from textual.widget import Widget

from chatlab_tui.core.cast import Setup
from chatlab_tui.text import one_line
from chatlab_tui.ui.screens.sections import Section, Sections
from chatlab_tui.ui.widgets.dialog import Page

_HOW_TO_ADD = (
    "/lore mill, miller: The mill burned down last winter.\nThe same keywords with no text remove it."
)


class LoreScreen(Page[None]):
    heading = "Facts that come up when mentioned"

    def __init__(self, setup: Setup) -> None:
        super().__init__()
        self._known = [("every agent", setup.lore), *((agent.name, agent.lore) for agent in setup.agents)]
        self._view = Sections()

    def body(self) -> Iterable[Widget]:
        yield self._view

    def on_mount(self) -> None:
        sections = []
        for whom, facts in self._known:
            for fact in facts:
                keywords = one_line(", ".join(fact.keys)) or "always"
                sections.append(Section(keywords, f"for {whom}", fact.text))
        sections.append(Section("To add one", "", _HOW_TO_ADD))
        self._view.show(sections)
