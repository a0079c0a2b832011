"""The script view as small embedded models follow it best: plain labels and a reply already begun.

Like the other views, this is part of `views.VERSION`.
"""

from chatlab_tui.core.cast import Setup, Speaker


def note(agent: Speaker, setup: Setup) -> str:
    others = ", ".join(s.name for s in setup.present if s.id != agent.id)
    return f"You are {agent.name}, talking with {others}. Write {agent.name}'s next line of the dialogue."


def line(name: str, text: str) -> str:
    return f"{name}: {text}"


def prefill(agent: Speaker) -> str:
    return f"{agent.name}:"


def stops(agent: Speaker, setup: Setup) -> tuple[str, ...]:
    return ("\n",)
