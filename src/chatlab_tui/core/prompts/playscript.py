"""The script view as small embedded models follow it best: a dialogue that the model is already writing.

The history goes into the prefill as lines of quoted speech, and the model only finishes the next one.
Shown the same lines as a user's message, it steps out of its part and comments on them at length.
Like the other views, this is part of `views.VERSION`.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.recipes import ModelSettings

STOPS = ('"',)
# One paragraph that opens with no stage direction, and whose quote cannot close in mid-sentence.
_GRAMMAR = r'root ::= [^"“”\n (*] [^"“”\n]* [^"“”\n ,;:A-Za-z] "\""'


def suits(setup: Setup) -> bool:
    """One person with one agent is an ordinary chat, whose replies may need paragraphs and code."""
    return len(setup.agents) > 1 or len(setup.present) > 2


def note(agent: Speaker, setup: Setup) -> str:
    others = ", ".join(s.name for s in setup.present if s.id != agent.id)
    return f"You are {agent.name}, talking with {others}. Write {agent.name}'s next line of the dialogue."


def cue(setup: Setup) -> str:
    """The premise is said again, because from the system prompt alone it is forgotten in a few turns."""
    return f"Write this dialogue. {setup.premise}".strip()


def line(name: str, text: str) -> str:
    return f'{name}: "{text}"'


def prefill(lines: Iterable[str], agent: Speaker) -> str:
    return "\n\n".join([*lines, f'{agent.name}: "'])


def constrained(settings: ModelSettings) -> ModelSettings:
    return replace(settings, extra={"grammar": _GRAMMAR} | settings.extra)
