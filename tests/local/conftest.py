import pytest

from chatlab_tui.config.settings import Config
from chatlab_tui.providers.gateway import Gateway
from tests.support.fake_hub import FakeHub


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with FakeHub() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        for name in ("HF_TOKEN", "HF_HUB_OFFLINE"):
            monkeypatch.delenv(name, raising=False)
        yield hub


@pytest.fixture
async def gateway():
    gateway = Gateway(Config())
    yield gateway
    await gateway.close()
