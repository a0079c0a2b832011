"""A run among some of the cast, which the others do not hear."""

from collections.abc import Collection, Iterator

from msgspec.structs import replace

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.history.path import ReversiblePath
from chatlab_tui.core.messages import Message
from chatlab_tui.core.running.steps import RunState


def private_circle(setup: Setup) -> tuple[str, ...] | None:
    if not setup.rules.private:
        return None
    try:
        return tuple(dict.fromkeys(setup.named(name).id for name in setup.rules.private))
    except InputError as error:
        raise InputError(
            f"This run is private, and cannot begin. {error} /private opens it to all."
        ) from None


class _Overheard:
    """A path on which the circle's own talk counts as turns."""

    def __init__(self, path: ReversiblePath, circle: Collection[str]) -> None:
        self._path, self._circle = path, circle

    def __len__(self) -> int:
        return len(self._path)

    def __reversed__(self) -> Iterator[Message]:
        for message in reversed(self._path):
            shared = message.audience and all(map(message.reaches, self._circle))
            yield replace(message, audience=None) if shared else message


def among_circle(state: RunState) -> RunState:
    """As the orders and stop rules should see it: with the others muted."""
    if state.run.game or not (circle := private_circle(state.setup)):
        return state
    speakers = tuple(replace(speaker, muted=speaker.id not in circle) for speaker in state.setup.speakers)
    return replace(state, setup=replace(state.setup, speakers=speakers), path=_Overheard(state.path, circle))
