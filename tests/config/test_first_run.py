"""What the welcome screen chose gives way to a vendor's key, and what the user wrote does not."""

import pytest

from chatlab_tui import paths
from chatlab_tui.app.lab import Lab
from chatlab_tui.config.config import Config
from chatlab_tui.config.first_run import remember
from chatlab_tui.config.toml_files import write_toml
from chatlab_tui.core.downloads import RECOMMENDED
from tests.support.fake_vendors import MODELS

EMBEDDED = f"local/{RECOMMENDED.id}"
SERVER = {"server": {"kind": "compatible", "base_url": "http://localhost:8000/v1"}}


@pytest.fixture
def without_and_with_a_key(monkeypatch):
    def models():
        without = Lab().config.reachable_models()
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-later")
        return [*without, *Lab().config.reachable_models()]

    return models


@pytest.mark.parametrize(
    "written",
    [
        {"default_model": EMBEDDED},
        {"default_model": "ollama/llama"},
        {"default_model": "server/tiny", "providers": SERVER},
    ],
)
def test_the_choice_that_the_last_release_wrote_gives_way(without_and_with_a_key, written):
    write_toml(paths.config_file(), written)
    assert without_and_with_a_key() == [written["default_model"], MODELS["anthropic"]]


@pytest.mark.parametrize(("model", "more"), [("ollama/llama", ""), (EMBEDDED, "# Keep it private.\n")])
def test_the_users_own_default_stays(without_and_with_a_key, model, more):
    paths.config_file().write_text(f'default_model = "{model}"\n{more}')
    paths.config_file().chmod(0o644)
    assert without_and_with_a_key() == [model, model]


def test_renaming_the_key_as_the_file_advises_keeps_the_model(without_and_with_a_key):
    remember(Config(fallback_model=EMBEDDED))
    file = paths.config_file()
    file.write_text(file.read_text().replace("fallback_model =", "default_model ="))
    assert without_and_with_a_key() == [EMBEDDED, EMBEDDED]
