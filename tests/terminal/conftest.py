import pytest

from tests.support.processes import CAST


@pytest.fixture
def fake(fake, tmp_path):
    """The vendors, a configured cast, and the same cast in play.toml."""
    fake.write_config(agents=CAST)
    agents = "".join(f'[[agents]]\nname = "{agent["name"]}"\n' for agent in CAST)
    (tmp_path / "play.toml").write_text(agents)
    return fake
