"""Choosing a model from the providers' lists, or by typing any id."""

from collections.abc import Iterable
from datetime import date

from textual.content import Content
from textual.widget import Widget
from textual.widgets import OptionList, Static

from chatlab_tui.app.session import Session
from chatlab_tui.config import api_keys
from chatlab_tui.core.errors import ChatlabError
from chatlab_tui.core.requests import ModelInfo
from chatlab_tui.text import one_line, short_count
from chatlab_tui.ui.widgets.bars import muted, spread
from chatlab_tui.ui.widgets.dialog import Dialog
from chatlab_tui.ui.widgets.form import Line

_PAGE = 10
_AS_TYPED = "as typed"


def closeness(query: str, model: str) -> int | None:
    """Lower is closer; None is no match. Each word's letters must come in order."""
    words, model = query.casefold().split(), model.casefold()
    if query.casefold() in (model, model.partition("/")[2]):
        return 0
    if all(word in model for word in words):
        return 1
    return 2 if all(_is_scattered_in(word, model) for word in words) else None


def _is_scattered_in(word: str, text: str) -> bool:
    letters = iter(text)
    return all(letter in letters for letter in word)


def _shutdown_warning(model: ModelInfo) -> str:
    if not model.shutdown:
        return ""
    return f"{'shut' if model.shutdown < date.today().isoformat() else 'shuts'} down {model.shutdown}"


class ModelPicker(Dialog[str]):
    """The result is provider/id."""

    DEFAULT_CSS = """
    ModelPicker OptionList { height: 10; max-height: 40vh; margin-top: 1; }
    ModelPicker #about { height: 3; margin-top: 1; text-wrap: nowrap; text-overflow: ellipsis; }
    ModelPicker HintBar { margin-top: 0; }
    """
    BINDINGS = [
        ("up", "move(-1)"),
        ("down", "move(1)"),
        ("pageup", f"move({-_PAGE})"),
        ("pagedown", f"move({_PAGE})"),
    ]
    heading = "Model"
    hints: Iterable[tuple[str, str]] = (("↑↓", "choose"), ("enter", "use it"), ("esc", "close"))
    placeholder = "Type to search, or any provider/model"

    def __init__(
        self,
        session: Session,
        current: str,
        only: Iterable[str] = (),
        in_use: Iterable[str] = (),
        search: str = "",
    ) -> None:
        """`only` names the providers to list, in place of those set up or `in_use` (the cast's models)."""
        super().__init__()
        self._in_use = {model.partition("/")[0] for model in (current, *in_use)}
        self.session, self.lab, self._current, self._only = session, session.lab, current, list(only)
        self.filter, self._list, self._about = (
            Line(search, self.placeholder),
            OptionList(),
            Static(id="about"),
        )
        self._list.can_focus = False
        self.listed: dict[str, list[ModelInfo]] = {}  # by provider
        self.problems: dict[str, str] = {}
        self.asking: list[str] = []
        self._asked: set[str] = set()
        self._shown: list[tuple[str, ModelInfo]] = []
        self._shown_for = ""
        self._moved = False

    def body(self) -> Iterable[Widget]:
        return self.filter, self._list, self._about

    def on_mount(self) -> None:
        config, own = self.lab.config, self._current.partition("/")[0]
        if self._only:
            for name in self._only:
                self.ask(name)
        else:
            for name, provider in sorted(config.all_providers.items(), key=lambda item: item[0] != own):
                self.listed[name] = self.lab.models.cached_models(name)
                # A key command may ask for a passphrase, and a default port may be anyone's: those wait.
                keyless = not provider.api_key_env and (name in config.providers or provider.kind == "local")
                if name in self._in_use or (
                    not provider.api_key_cmd and (keyless or api_keys.key_source(name, provider))
                ):
                    self.ask(name)
        self.call_after_refresh(self.show_matches)

    def ask(self, name: str) -> None:
        self._asked.add(name)
        self.listed.setdefault(name, [])
        self.problems.pop(name, None)
        self.asking.append(name)
        self.run_worker(self._load(name))

    async def _load(self, name: str) -> None:
        try:
            self.listed[name] = await self.session.thread.call(self.lab.models.list_models, name)
        except ChatlabError as error:
            self.problems[name] = str(error)
        self.asking.remove(name)
        self.show_matches()

    def on_input_changed(self) -> None:
        name, slash, _ = self.filter.value.strip().partition("/")
        if slash and name in self.lab.config.all_providers and name not in self._asked:
            self.ask(name)
        if self.filter.value != self._shown_for:
            self._moved = False
            self.show_matches()

    def _matches(self, query: str) -> list[tuple[str, ModelInfo]]:
        models = {f"{name}/{info.id}": info for name, listed in self.listed.items() for info in listed}
        ranks = {model: rank for model in models if (rank := closeness(query, model)) is not None}
        found = [(model, models[model]) for model in sorted(ranks, key=ranks.__getitem__)]
        name, _, model_id = query.partition("/")
        if name in self.lab.config.all_providers:
            typed = query if model_id and query not in models else ""
        else:
            own = self._only[0] if len(self._only) == 1 else self._current.partition("/")[0]
            # A list that is still on its way may hold the model that was meant.
            typed = f"{own}/{query}" if own and query and not found and not self.asking else ""
        return [(typed, ModelInfo(typed, note=_AS_TYPED)), *found] if typed else found

    def show_matches(self) -> None:
        """A list that arrives late leaves the highlight on the model that the user has moved it to."""
        self._shown_for, query = self.filter.value, self.filter.value.strip()
        keep = self._highlighted() if self._moved else None
        wanted = keep[0] if keep else "" if query else self._current
        self._shown = self._matches(query)
        self._list.set_options(self._row(model, info) for model, info in self._shown)
        places = (place for place, (model, _) in enumerate(self._shown) if model == wanted)
        self._list.highlighted = next(places, 0) if self._shown else None
        self._describe()

    def _row(self, model: str, info: ModelInfo) -> Content:
        if warning := _shutdown_warning(info):
            aside = Content.styled(one_line(warning), "$warning")
        else:
            window = short_count(info.context_window) if info.context_window else ""
            aside = muted(self, info.note.partition(";")[0] or window)
        return spread(Content(one_line(model)), aside, self.frame_width - 6)

    def _highlighted(self) -> tuple[str, ModelInfo] | None:
        return None if self._list.highlighted is None else self._shown[self._list.highlighted]

    def _describe(self) -> None:
        lines = []
        if chosen := self._highlighted():
            info = chosen[1]
            if warning := _shutdown_warning(info):
                lines.append(Content.styled(one_line(f"This model {warning}."), "$warning"))
            elif info.note != _AS_TYPED:
                window = f"{info.context_window:,} tokens of context" if info.context_window else ""
                lines.append(muted(self, one_line(info.note or window)))
        self._about.update(Content("\n").join([*lines, *self.state()]))

    def state(self) -> list[Content]:
        """Lines about the providers."""
        lines = [muted(self, one_line(f"Asking {', '.join(self.asking)}…"))] if self.asking else []
        lines += [
            Content.styled(one_line(f"{n}: {p}"), "$warning") for n, p in reversed(self.problems.items())
        ]
        return lines

    def action_move(self, offset: int) -> None:
        if self._shown:
            self._moved = True
            self._list.highlighted = min(max((self._list.highlighted or 0) + offset, 0), len(self._shown) - 1)
            self._describe()

    async def on_input_submitted(self) -> None:
        self.on_input_changed()
        await self.submit()

    async def submit(self) -> None:
        if chosen := self._highlighted():
            self.finish(chosen[0])
        elif self.asking:
            self.inform("The lists are still coming. Wait, or type it as provider/model.")
        else:
            self.complain("Nothing matches. Type the model as provider/model, such as ollama/phi4.")

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.finish(self._shown[event.option_index][0])
