"""A conversation as a list shows it."""

from msgspec import Struct

from chatlab_tui.core.events import Activity
from chatlab_tui.core.messages import Spend


class Summary(Struct, frozen=True, kw_only=True):
    id: str
    title: str
    agents: tuple[str, ...]
    length: int
    updated: float
    spend: Spend
    activity: Activity

    @property
    def state(self) -> str:
        """Such as "running 4/10"; empty for a conversation at rest."""
        if run := self.activity.run:
            return f"{run.state} {run.done}/{run.turns}"
        return "running" if self.activity.busy else ""
