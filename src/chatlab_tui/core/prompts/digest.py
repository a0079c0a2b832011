"""The hash of a request. A reply stores it, to show whether its request has been rebuilt exactly."""

import hashlib
import json
from typing import Any

import msgspec
from msgspec import Struct

from chatlab_tui.core.requests import Request


# The hash is taken over copies in a fixed shape, so that the live structs may gain fields.
class _HashedMessage(Struct, gc=False):
    role: str
    content: str


class _HashedSettings(Struct, omit_defaults=True):
    temperature: float | None = None
    max_tokens: int | None = None
    effort: str | None = None
    extra: dict[str, Any] = {}


def _short_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def digest_of(sent: Request, version: int) -> str:
    """`version` is the recipe's. A hash of version 1 covers no files and no schema."""
    messages = [_HashedMessage(message.role, message.content) for message in sent.messages]
    settings = sent.settings
    hashed_settings = _HashedSettings(
        settings.temperature, settings.max_tokens, settings.effort, settings.extra
    )
    hashed = (sent.model, sent.system, messages, hashed_settings, sent.prefill, sent.stop)
    of_text = _short_hash(msgspec.json.encode(hashed, order="deterministic"))
    if version == 1:
        return of_text
    rest = "".join(f" {media.at}:{media.attachment.digest}" for media in sent.media)
    if sent.schema:
        rest += json.dumps(sent.schema)
    return _short_hash((of_text + rest).encode())
