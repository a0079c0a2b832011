"""A conversation as the start of an experiment's file."""

from collections.abc import Sequence

import tomli_w
from msgspec.structs import replace

from chatlab_tui.config.config import Config
from chatlab_tui.core.attachments import ReadContent
from chatlab_tui.core.cast import Setup
from chatlab_tui.core.messages import Message
from chatlab_tui.experiments.design.placeholders import with_braces_escaped
from chatlab_tui.formats.export.scenario import scenario_toml

_SWEEP = """
# Run this file with: chatlab sweep FILE   (--dry-run shows what it would take)
[sweep]
repeats = 5
concurrency = 4
max_cost = 1.00

# To compare, write {{tone}} in any string above and list its values. Each combination is a condition.
[sweep.vary]
# tone = ["kind", "blunt"]
"""
_JUDGE = """
# A judge answers one question about each run. Without a model, it uses the first agent's.
# [[sweep.judges]]
# name = "agreement"
# question = "Did they reach an agreement?"
# choices = ["yes", "no"]   # or: scale = [1, 10]
"""


def experiment_toml(setup: Setup, messages: Sequence[Message], config: Config, read: ReadContent) -> str:
    """The file runs as it is: braces that the conversation already holds are given themselves as a value."""
    for message in messages:
        if message.game:  # such as a council that was called with /council
            if message.game.game_start:
                setup = replace(setup, protocol=message.game.game_start.protocol)
            break
    scenario, values = with_braces_escaped(scenario_toml(setup, messages, config, read))
    vary = "".join(tomli_w.dumps({name: value}) for name, value in values.items())
    return scenario + _SWEEP + vary + _JUDGE
