"""Typing that is kept between one window and the next."""

from msgspec import Struct


class Draft(Struct, frozen=True, omit_defaults=True):
    """What one human has typed and not yet sent."""

    text: str = ""
    agent: str = ""  # whose tab was chosen
    editing: int = 0  # a message whose edit was not saved
    edit: str = ""
