"""Asking a model who speaks next."""

from collections.abc import Callable
from itertools import islice

from msgspec.structs import replace

from chatlab_tui.core.answers import read_answer
from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.history.path import ReversiblePath
from chatlab_tui.core.replies.attempt import Attempt
from chatlab_tui.core.replies.call import Caller
from chatlab_tui.core.requests import Request, RequestMessage
from chatlab_tui.core.running.orders import spoken
from chatlab_tui.core.usage import Spend
from chatlab_tui.text import one_line

_MESSAGES = 12
_CHARACTERS = 4000


async def ask_moderator(
    caller: Caller, path: ReversiblePath, setup: Setup, on_spend: Callable[[Spend], object]
) -> Speaker | str:
    """The agent, or else what went wrong. Only the end of a budget is raised."""
    model, names = setup.rules.moderator or setup.unmuted[0].model, setup.labels
    recent = list(islice(spoken(path), _MESSAGES))[::-1]
    lines = [f"{names[m.speaker]}: {m.gist[-(_CHARACTERS // len(recent)) :]}" for m in recent]
    choices = ", ".join(agent.name for agent in setup.unmuted)
    question = f"Who should speak next? Answer with exactly one of these names and nothing else: {choices}."
    role = "You chair a conversation. You give the floor to whoever can best move it on."
    asked = RequestMessage("user", "\n\n".join([*(lines or ["(Nobody has spoken yet.)"]), question]))
    request = Request(model=model, system=f"{role}\n\n{setup.premise}".strip(), messages=(asked,))
    try:
        attempt = await caller.call(
            model, lambda profile, _: Attempt(replace(request, settings=profile.defaults)), on_spend
        )
    except ProviderError as error:
        if error.fault == "budget":
            raise
        return f"failed ({error})"
    answer = attempt.cleaned().text
    name, _ = read_answer(answer, [agent.name for agent in setup.unmuted], names=True)
    if name is None or not (attempt.finish and attempt.finish.kind == "complete"):
        return f'answered "{one_line(answer, 40)}"'
    return setup.named(str(name))
