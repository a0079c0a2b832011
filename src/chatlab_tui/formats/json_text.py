"""JSON that is exact, and yet safe to print."""

import re

import msgspec

# JSON itself escapes C0. The last three are line ends to some readers of JSON Lines, or invisible.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff]")


def dumps(value: object, indent: int = 0) -> str:
    text = msgspec.json.format(msgspec.json.encode(value), indent=indent).decode()
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
