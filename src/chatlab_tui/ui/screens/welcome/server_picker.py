"""Finding a server that is already running. Nothing is asked of any port until this opens."""

from textual.content import Content

from chatlab_tui.app.session import Session
from chatlab_tui.config.first_run import looks_like_address, with_server
from chatlab_tui.config.providers import LOCAL_SERVERS
from chatlab_tui.core.errors import InputError
from chatlab_tui.text import one_line, plural
from chatlab_tui.ui.screens.model_picker import ModelPicker
from chatlab_tui.ui.widgets.bars import muted


class ServerPicker(ModelPicker):
    DEFAULT_CSS = """
    ServerPicker OptionList { height: 7; max-height: 25vh; }
    ServerPicker #about { height: auto; min-height: 3; margin: 1 0; text-wrap: wrap; }
    """
    BINDINGS = [("ctrl+r", "rescan")]
    heading = "A local server"
    hints = (("↑↓", "choose"), ("enter", "connect"), ("^r", "rescan"), ("esc", "back"))
    placeholder = "Type to search, or another server's address, such as localhost:8000"

    def __init__(self, session: Session) -> None:
        super().__init__(session, "", only=LOCAL_SERVERS)
        self._before = session.lab.config

    def action_cancel(self) -> None:
        if self.lab.config is not self._before:
            self.session.thread.submit(self.session.reconfigure, self._before)
        super().action_cancel()

    def provider_lines(self) -> list[Content]:
        lines = []
        for name, models in self.listed.items():
            if name in self.asking:
                state = "looking…"
            elif name not in self.problems:
                state = plural(len(models), "model") if models else "running, but it has no model yet"
            elif "cannot reach" in self.problems[name]:
                state = f"nothing at {self.lab.config.all_providers[name].base_url}"
            else:
                state = self.problems[name]
            lines.append(muted(self, one_line(f"{LOCAL_SERVERS.get(name, name)}: {state}", 220)))
        return lines

    async def submit(self) -> None:
        typed = self.filter.value.strip()
        is_part_of_a_model = any(typed in model.id for models in self.listed.values() for model in models)
        if looks_like_address(typed) and not is_part_of_a_model:
            await self._look_at(typed)
        elif typed or any(self.listed.values()):
            await super().submit()
        else:
            self.action_rescan()

    def action_rescan(self) -> None:
        if not self.asking:
            for name in list(self.listed):
                self.ask(name)
            self.show_matches()

    async def _look_at(self, address: str) -> None:
        try:
            # From the config as it was, so that a mistyped address leaves no provider behind.
            config, name = with_server(self._before, address)
        except InputError as error:
            self.complain(error)
            return
        self.workers.cancel_node(self)
        await self.session.thread.call(self.session.reconfigure, config)
        self.listed = {}
        self.asking = []
        self.filter.value = ""
        self.ask(name)
        self.show_matches()
