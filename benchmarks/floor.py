"""The least that a Textual app can be: one Input."""

from textual.app import App, ComposeResult
from textual.widgets import Input


class Floor(App[None]):
    def compose(self) -> ComposeResult:
        yield Input(placeholder="Ready")


if __name__ == "__main__":
    Floor().run()
