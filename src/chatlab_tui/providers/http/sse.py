"""Cutting a stream of bytes into the payloads of its server-sent events."""

import json

MAX_EVENT = 4_000_000  # bytes


class EventTooLong(Exception):
    pass


class EventSplitter:
    """Keeps what is not an event in `stray`: Gemini ends a stream with a bare error."""

    def __init__(self) -> None:
        self.stray = bytearray()
        self._line = bytearray()
        self._data = bytearray()
        self._is_error = False

    def feed(self, chunk: bytes) -> list[bytes]:
        *lines, rest = chunk.split(b"\n")
        if lines and self._line:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        self._line += rest
        payloads = []
        for line in lines:
            if line.startswith(b"data:"):
                self._data += line.removeprefix(b"data:")
            elif line in (b"", b"\r"):  # a blank line ends an event
                if payload := bytes(self._data).strip():
                    payloads.append(_as_error(payload) if self._is_error else payload)
                self._data.clear()
                self._is_error = False
            elif line.startswith(b"event:"):
                self._is_error = line.removeprefix(b"event:").strip() == b"error"
            elif line.startswith(b"error:"):  # llama.cpp's
                payloads.append(_as_error(line.removeprefix(b"error:").strip()))
            elif not line.startswith((b":", b"id:", b"retry:")):
                self.stray += line
        if len(self._line) + len(self._data) + len(self.stray) > MAX_EVENT:
            raise EventTooLong
        return payloads

    def flush(self) -> list[bytes]:
        """Some servers leave out the blank line after their last event."""
        return self.feed(b"\n\n")


def _as_error(said: bytes) -> bytes:
    """Returns the error in the form that every dialect reads."""
    is_object = said.startswith(b"{") and b":" in said
    if not is_object:
        said = json.dumps(said.decode(errors="replace") or "?").encode()
    return b'{"error": %s}' % said
