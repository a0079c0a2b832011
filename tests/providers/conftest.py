from contextlib import AsyncExitStack

import pytest

from chatlab_tui.providers.gateway import Gateway
from tests.core.conftest import sit  # noqa: F401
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
async def table(gateway, sit, vendor):  # noqa: F811
    """Ann and Bob on one vendor, after a human's "Hello"."""
    return await sit(
        models=gateway, model=MODELS[vendor], messages=[("User", "Hello")], config=gateway._config
    )
