"""Models as a picker or a listing shows them."""

from msgspec import Struct


class ModelInfo(Struct, frozen=True, omit_defaults=True):
    id: str  # without the provider's name
    window: int | None = None
    shutdown: str = ""  # an ISO date, where the vendor gives one
    note: str = ""
