"""What a question can demand of its answers, so that a script can rely on them."""

from typing import Any

from msgspec import Struct


class Expected(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What `ask --schema` and `ask --require` store on the question."""

    schema: dict[str, Any] | None = None  # an answer is JSON that is valid under it
    values: dict[str, str] = {}  # by field: an answer gives each field, and passes only with this value
