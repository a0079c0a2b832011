"""Cutting a stream of bytes into the payloads of its server-sent events."""

MAX_EVENT = 4_000_000  # bytes


class EventTooLong(Exception):
    pass


class EventSplitter:
    """Keeps what is not an event in `stray`: Gemini and llama.cpp end a stream with a bare error."""

    def __init__(self) -> None:
        self.stray = bytearray()
        self._line = bytearray()
        self._data = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        *lines, rest = chunk.split(b"\n")
        if lines and self._line:
            lines[0] = bytes(self._line) + lines[0]
            self._line.clear()
        self._line += rest
        payloads = []
        for line in lines:
            if line.startswith(b"data:"):
                self._data += line[5:]
            elif line in (b"", b"\r"):
                if payload := bytes(self._data).strip():
                    payloads.append(payload)
                self._data.clear()
            elif not line.startswith((b":", b"event:", b"id:", b"retry:")):
                self.stray += line.removeprefix(b"error:")
        if len(self._line) + len(self._data) + len(self.stray) > MAX_EVENT:
            raise EventTooLong
        return payloads

    def flush(self) -> list[bytes]:
        """Some servers leave out the blank line after their last event."""
        return self.feed(b"\n\n")
