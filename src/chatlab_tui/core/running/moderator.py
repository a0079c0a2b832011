"""Asking a model who speaks next."""

from collections.abc import Callable
from itertools import islice

from msgspec.structs import replace

from chatlab_tui.core.answers import read_answer
from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.history.path import MessagePath
from chatlab_tui.core.labels import stage_line
from chatlab_tui.core.replies.attempt import Attempt
from chatlab_tui.core.replies.call import Caller
from chatlab_tui.core.requests import Profile, Request, RequestMessage
from chatlab_tui.core.running.orders import spoken
from chatlab_tui.core.usage import Spend
from chatlab_tui.text import one_line

_MESSAGES = 12
_CHARACTERS = 4000
_ROLE = "You chair a conversation. You give the floor to whoever can best move it on."


def _request(path: MessagePath, setup: Setup) -> Request:
    """The moderator's model may be any agent's, so it is sent only what all of them have heard."""
    listeners = [path.listener(agent.id) for agent in setup.unmuted]
    heard_by_all = (m for m in spoken(path) if all(listener.hears(m) for listener in listeners))
    latest = list(islice(heard_by_all, _MESSAGES))[::-1]

    names = setup.labels
    length = _CHARACTERS // max(len(latest), 1)
    lines = []
    for message in latest:
        text = message.gist[-length:]
        lines.append(stage_line(message, text) or f"{names[message.speaker]}: {text}")
    if not lines:
        lines.append("(Nobody has spoken yet.)")
    choices = ", ".join(agent.name for agent in setup.unmuted)
    lines.append(
        f"Who should speak next? Answer with exactly one of these names and nothing else: {choices}."
    )
    return Request(
        model=setup.rules.moderator or setup.unmuted[0].model,
        system=f"{_ROLE}\n\n{setup.premise}".strip(),
        messages=(RequestMessage("user", "\n\n".join(lines)),),
    )


async def ask_moderator(
    caller: Caller, path: MessagePath, setup: Setup, on_spend: Callable[[Spend], object]
) -> Speaker | str:
    """The agent, or else what went wrong. Only the end of a budget is raised."""
    request = _request(path, setup)

    def prepare(profile: Profile, learnt_limit: int | None) -> Attempt:
        return Attempt(replace(request, settings=profile.defaults))

    try:
        attempt = await caller.call(request.model, prepare, on_spend)
    except ProviderError as error:
        if error.fault == "budget":
            raise
        return f"failed ({error})"
    answer = attempt.cleaned().text
    name, _ = read_answer(answer, [agent.name for agent in setup.unmuted], names=True)
    is_whole = attempt.finish is not None and attempt.finish.kind == "complete"
    if name is None or not is_whole:
        return f'answered "{one_line(answer, 40)}"'
    return setup.named(str(name))
