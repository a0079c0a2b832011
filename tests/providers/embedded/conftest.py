import pytest

from chatlab_tui.config.config import Config
from chatlab_tui.providers.gateway import Gateway


@pytest.fixture
async def gateway():
    gateway = Gateway(Config())
    yield gateway
    await gateway.close()
