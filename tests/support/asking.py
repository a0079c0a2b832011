"""Asking a gateway directly, where a test needs the error or the events and not what a room makes of them."""

import socket

import pytest

from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.requests import Accepted, Delta, Request, RequestMessage


def hello(model, **fields):
    return Request(model=model, messages=(RequestMessage("user", "Hello"),), **fields)


async def events_of(gateway, model, **fields):
    return [event async for event in gateway.stream(hello(model, **fields)) if event != Accepted()]


async def text_of(gateway, model):
    return "".join(event.text for event in await events_of(gateway, model) if isinstance(event, Delta))


async def error_of(gateway, model):
    with pytest.raises(ProviderError) as caught:
        await events_of(gateway, model)
    return caught.value


@pytest.fixture
def dead_url():
    """A port that is ours, with nothing listening."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}/v1"
