"""A conversation as the start of an experiment's file."""

from collections.abc import Sequence

import tomli_w
from msgspec.structs import replace

from chatlab_tui.config.config import Config
from chatlab_tui.core.attachments import ReadContent
from chatlab_tui.core.cast import Setup
from chatlab_tui.core.experiment_types import PLACEHOLDER
from chatlab_tui.core.messages import Message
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
    """It runs as it is, so braces that the conversation already holds are given themselves as a value."""
    if deal := next((message.part.deal for message in messages if message.part), None):
        setup = replace(setup, protocol=deal.protocol)  # such as a council that was called with /council
    scenario = scenario_toml(setup, messages, config, read)
    own_braces = {found[1]: [found[0]] for found in PLACEHOLDER.finditer(scenario)}
    listed = "".join(tomli_w.dumps({name: values}) for name, values in own_braces.items())
    return scenario + _SWEEP + listed + _JUDGE
