import pytest

from chatlab_tui.lab import Lab

CAST = [{"name": "Ann", "model": "lab/tiny"}, {"name": "Bob", "model": "lab/tiny"}]


@pytest.fixture
def fake(fake, tmp_path):
    """The vendors, a configured cast, and the same cast in play.toml."""
    fake.write_config(agents=CAST)
    agents = "".join(f'[[agents]]\nname = "{agent["name"]}"\n' for agent in CAST)
    (tmp_path / "play.toml").write_text(agents)
    return fake


def stored():
    """The latest conversation's messages, as (text, status)."""
    library = Lab().library
    return [(message.text, message.status) for message in library.archive(library.open()).path()]


def running():
    return Lab().library.running()
