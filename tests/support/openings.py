"""Conversations for tests to start from."""

import pytest

from chatlab_tui.config.config import Config
from chatlab_tui.config.opening import opening_of
from chatlab_tui.config.providers import Provider
from chatlab_tui.config.scenarios import parse_scenario
from chatlab_tui.core.errors import InputError

LAB = Provider(kind="compatible", base_url="http://127.0.0.1:9/v1")  # only its name is used


def archive(agents=("Ann", "Bob"), messages=(), config=None, model="ollama/m", **more):
    """`agents` are names or tables; `messages` are (speaker, text) pairs or tables."""
    data = {
        "agents": [{"model": model} | ({"name": a} if isinstance(a, str) else a) for a in agents],
        "messages": [m if isinstance(m, dict) else {"speaker": m[0], "text": m[1]} for m in messages],
    }
    return opening_of(
        parse_scenario(data | more), config or Config(providers={"lab": LAB}), check_trust=False
    )


def transcript(reader):
    return [(reader.setup.speaker(m.speaker).name, m.text) for m in reader.scan()]


def complaint(call, *args):
    with pytest.raises(InputError) as caught:
        call(*args)
    return str(caught.value)
