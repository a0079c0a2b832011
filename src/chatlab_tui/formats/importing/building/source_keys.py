"""The keys by which a conversation is known when it is imported again. They are stored: never change them."""

import hashlib
import json


def by_id(app: str, key: str) -> str:
    return f"{app}:{key if len(key) <= 100 and key.isprintable() and '#' not in key else _digest(key)}"


def by_start(app: str, start: object, title: str) -> str:
    """For one without an id. Others may start alike, and its title may change, so the key has two parts."""
    return f"{app}:{_digest(start)}#{_digest(title)}"


def shared_start(source: str) -> str:
    """What the keys of conversations that start like this one begin with. Empty for one with an id."""
    return source[: source.find("#") + 1]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]
