"""Taking a pasted key. It is never shown, and is written to disk only on request."""

from collections.abc import Iterable
from typing import NamedTuple

from textual.content import Content
from textual.widget import Widget
from textual.widgets import Static

from chatlab_tui import paths
from chatlab_tui.app.session import Session
from chatlab_tui.config import api_keys
from chatlab_tui.config.first_run import issuer_of
from chatlab_tui.config.providers import LOCAL_SERVERS
from chatlab_tui.core.errors import ChatlabError, ProviderError
from chatlab_tui.text import one_line
from chatlab_tui.ui.widgets.bars import muted
from chatlab_tui.ui.widgets.dialog import Dialog
from chatlab_tui.ui.widgets.form import Choice, FormRow, Line

_FORGET = "until chatlab closes"
_SAVE = "on this machine"


class TakenKey(NamedTuple):
    provider: str
    saved: bool


class KeyDialog(Dialog[TakenKey]):
    DEFAULT_CSS = "KeyDialog #outcome { margin-top: 1; min-height: 2; }"
    BINDINGS = [("enter", "submit"), ("down", "app.focus_next"), ("up", "app.focus_previous")]
    heading = "An API key"
    hints = (("enter", "connect"), ("↑↓", "field"), ("←→", "change"), ("esc", "back"))

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._lab = session.lab
        self._thread = session.thread
        providers = session.lab.config.all_providers
        names = [name for name, provider in providers.items() if provider.kind != "local"]
        self._key = Line(placeholder="Paste it here", password=True)
        self._provider = Choice(sorted(names, key=lambda name: name in LOCAL_SERVERS))
        self._keep = Choice([_FORGET, _SAVE])
        self._outcome = Static(id="outcome")
        self._provider_chosen = False
        self._checking = False
        self._unverified: tuple[str, str] | None = None  # the provider and key whose check failed

    def body(self) -> Iterable[Widget]:
        yield FormRow(("Key", self._key))
        yield FormRow(("For", self._provider))
        yield FormRow(("Keep it", self._keep))
        yield self._outcome

    def on_mount(self) -> None:
        self._explain()

    def _explain(self) -> None:
        saved = f"It will be saved in {paths.keys_file()}, which only you can read."
        self._outcome.update(
            muted(self, one_line(saved if self._keep.value == _SAVE else "It is not saved."))
        )

    def on_choice_changed(self) -> None:
        if self.focused is self._provider:
            self._provider_chosen = True
        self._explain()

    def _typed_key(self) -> str:
        """The key, also if it came as a line copied out of a shell profile: export NAME="key"."""
        text = self._key.value.strip()
        name, equals, value = text.removeprefix("export ").partition("=")
        if equals and value and name.isidentifier() and name.isupper():
            text = value
        return text.strip("\"' ")

    def on_input_changed(self) -> None:
        if not self._provider_chosen and (issuer := issuer_of(self._typed_key())):
            self._provider.value = issuer

    def on_input_submitted(self) -> None:
        self.action_submit()

    def action_submit(self) -> None:
        self.on_input_changed()
        if not self._typed_key():
            self.complain("Paste a key first.")
        elif not self._checking:
            self._checking = True
            self.run_worker(self._connect(self._provider.value, self._typed_key()))

    async def _connect(self, name: str, key: str) -> None:
        save = self._keep.value == _SAVE
        taken = False
        self._outcome.update(muted(self, one_line(f"Checking the key with {name}…")))
        try:
            api_keys.use_key(name, key)
            await self._thread.call(self._session.reconfigure, self._lab.config)
            if self._unverified != (name, key):
                await self._thread.call(self._lab.models.list_models, name, refresh=True)
            api_keys.use_key(name, key, save)
            taken = True
            self.finish(TakenKey(name, save))
        except ChatlabError as error:
            advice = ""
            if isinstance(error, ProviderError) and error.fault != "setup":
                # Some keys may chat but not list models.
                self._unverified = (name, key)
                advice = " Enter again uses this key all the same."
            self._outcome.update(Content.styled(one_line(str(error), 300) + advice, "$error"))
        finally:
            self._checking = False
            if not taken:
                api_keys.forget_key(name)
                self._thread.submit(self._session.reconfigure, self._lab.config)
