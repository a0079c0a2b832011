"""Models as a picker or a listing shows them."""

from msgspec import Struct, field


class ModelInfo(Struct, frozen=True, omit_defaults=True):
    id: str  # without the provider's name
    context_window: int | None = field(default=None, name="window")
    shutdown: str = ""  # an ISO date, where the vendor gives one
    note: str = ""
