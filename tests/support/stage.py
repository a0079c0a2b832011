"""Conversations for tests to start from."""

from chatlab_tui.config.scenarios import parse_scenario, stage
from chatlab_tui.config.settings import Config


def archive(agents=("Ann", "Bob"), messages=(), config=None, model="ollama/m", **more):
    """`agents` are names or tables; `messages` are (speaker, text) pairs or tables."""
    data = {
        "agents": [{"model": model} | ({"name": a} if isinstance(a, str) else a) for a in agents],
        "messages": [m if isinstance(m, dict) else {"speaker": m[0], "text": m[1]} for m in messages],
    }
    return stage(parse_scenario(data | more), config or Config())


def transcript(reader):
    return [(reader.setup.speaker(m.speaker).name, m.text) for m in reader.scan()]
