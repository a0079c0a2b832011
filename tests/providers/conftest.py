from contextlib import AsyncExitStack

import pytest

from chatlab_tui.app.lab import Lab
from chatlab_tui.providers.gateway import Gateway
from tests.support.fake_vendors import MODELS, VENDORS


@pytest.fixture(params=VENDORS)
def vendor(request):
    return request.param


@pytest.fixture
async def connect(fake):
    """Makes gateways to the fake. Its arguments are further keys of the config."""
    async with AsyncExitStack() as stack:

        def connect(**config):
            gateway = Gateway(fake.config(**config))
            stack.push_async_callback(gateway.close)
            return gateway

        yield connect


@pytest.fixture
def gateway(connect):
    return connect()


@pytest.fixture
def seat(connect, sit):
    """Opens a room on `model`, by default with Ann, Bob and a human's "Hello"."""

    async def seat(model, providers=None, **scenario):
        gateway = connect(providers=providers or {})
        scenario.setdefault("messages", [("User", "Hello")])
        return await sit(models=gateway, model=model, config=Lab().config, **scenario)

    return seat


@pytest.fixture
async def table(seat, vendor):
    return await seat(MODELS[vendor])
