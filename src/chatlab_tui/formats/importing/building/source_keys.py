"""The keys by which a conversation is known when it is imported again. They are stored: never change them."""

import hashlib
import json


def by_id(app: str, key: str) -> str:
    """Returns the key of a conversation that has an id in its app."""
    is_plain = len(key) <= 100 and key.isprintable() and "#" not in key
    return f"{app}:{key if is_plain else _digest(key)}"


def by_start(app: str, start: object, title: str) -> str:
    """Returns the key of one without an id. It has two parts: others may start alike, and titles change."""
    return f"{app}:{_digest(start)}#{_digest(title)}"


def shared_start(source: str) -> str:
    """Returns the part of the key that conversations with the same start share. With an id it is empty."""
    return source[: source.find("#") + 1]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]
