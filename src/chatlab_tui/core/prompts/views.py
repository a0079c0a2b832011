"""How an agent is shown the conversation, in every version that a stored recipe may name.

Past requests are rebuilt, not stored, so a version never changes. To alter what agents are sent, add one.
"""

from collections.abc import Sequence
from typing import Protocol

from chatlab_tui.core.attachments import ReadContent
from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.messages import Message
from chatlab_tui.core.prompts import version_1, version_2
from chatlab_tui.core.recipes import Recipe
from chatlab_tui.core.requests import Piece, Request


class Renderer(Protocol):
    """Pure functions. `messages` are oldest first, and may include some that the agent is not sent."""

    def pieces(
        self, messages: Sequence[Message], agent: Speaker, setup: Setup, recipe: Recipe, read: ReadContent
    ) -> list[Piece]: ...
    def request(
        self, messages: Sequence[Message], agent: Speaker, setup: Setup, recipe: Recipe, read: ReadContent
    ) -> Request: ...
    def digest(self, sent: Request) -> str: ...


RENDERERS: dict[int, Renderer] = {1: version_1, 2: version_2}
VERSION = max(RENDERERS)  # of new requests
WORDING = 1  # the last version that reworded what an earlier one could say; an experiment keeps to one
