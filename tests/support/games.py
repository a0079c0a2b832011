"""Scripted players, who know who they are and what they were last asked."""

import re
import tomllib

from chatlab_tui.config.scenarios import bundled
from tests.support.openings import archive
from tests.support.scripted import Scripted


def sent(request):
    return "\n\n".join([request.system, *(turn.content for turn in request.messages)])


class Players(Scripted):
    """`play(name, prompt, request)` gives a script's entry. Each agent's model is its name."""

    def __init__(self, play, **more):
        super().__init__(**more)
        self.play = play

    def answer(self, request):
        return self.play(request.model.partition("/")[2], prompt_of(request), request)

    def to(self, name):
        return [request for request in self.requests if request.model == f"lab/{name}"]


def prompt_of(request):
    return request.messages[-1].content.rpartition("[Referee]: ")[2]


def cast(*names, **roles):
    return [{"name": name, "model": f"lab/{name}", "role": roles.get(name, "")} for name in names]


def scripts(**by_name):
    """Players who say their lines in order."""
    left = {name: iter(lines) for name, lines in by_name.items()}
    return Players(lambda name, prompt, request: next(left[name]))


def offered(prompt):
    return re.search(r"(?:exactly one of|all of) (.*?)(?:, best first|\.$|;)", prompt)[1].split(", ")


def bundled_opening(name, **run):
    """A bundled scenario whose agents' models are their names."""
    data = tomllib.loads(bundled()[name].read_text())
    data["run"] |= run
    return archive([agent | {"model": f"lab/{agent['name']}"} for agent in data.pop("agents")], **data)


def replies(table, phase=None):
    return [m for m in table.reader.scan() if m.game and m.game.is_reply and phase in (None, m.game.phase)]


def rulings(table):
    return [m.text for m in table.reader.scan() if m.game and m.game.kind in ("announcement", "end")]


def any_legal_answer(name, prompt, request):
    lines = []
    for field, rule in re.findall(r'starts with "(\w+):" and gives ([^;]*)', prompt):
        choices = ["50"] if rule.startswith(("a number", "your")) else offered(rule + ";")
        lines.append(f"{field}: {', '.join(choices) if rule.startswith('all') else choices[-1]}")
    return "\n".join(lines) or f"{name} speaks."
