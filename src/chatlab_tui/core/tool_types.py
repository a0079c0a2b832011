"""What is stored about tools: how a model was told of them, how a reply used them, and what the user allows."""

from msgspec import Struct


class ToolSpec(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A tool as a request describes it."""

    name: str


class ToolUse(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """The steps of a reply before its final text."""


class Access(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What the user has opened to this conversation's agents. No file can set it."""
