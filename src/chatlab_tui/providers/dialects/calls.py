"""A decoder for a request with tools: a dialect's own, joined by its reader of calls."""

import msgspec

from chatlab_tui.core.requests import Finish, StreamEvent
from chatlab_tui.providers.dialects.base import DONE, Body, CallReader, StreamDecoder, decode
from chatlab_tui.providers.dialects.endings import allows_calls


class CallDecoder:
    finished = over = False

    def __init__(self, decoder: StreamDecoder, reader: CallReader) -> None:
        self._decoder, self._reader = decoder, reader

    def take(self, payload: bytes) -> list[StreamEvent]:
        decoded = self._decoder.take(payload)
        self.finished, self.over = self._decoder.finished, self._decoder.over
        try:
            events = [] if payload == DONE else self._reader.take(decode(payload, Body))
            for event in decoded:
                events += self._ending(event) if isinstance(event, Finish) else [event]
        except (LookupError, TypeError, AttributeError):
            raise msgspec.DecodeError from None
        return events

    def _ending(self, finish: Finish) -> list[StreamEvent]:
        """The calls of a reply that was cut off or refused are never made."""
        if allows_calls(finish) and (exchange := self._reader.exchange()):
            return [exchange, Finish("complete", finish.reason)]
        return [finish]
