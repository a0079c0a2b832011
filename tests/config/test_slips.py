import tomllib

import pytest

from chatlab_tui import paths
from chatlab_tui.app.lab import Lab
from chatlab_tui.config.config import Config
from chatlab_tui.config.scenarios import find_scenario, parse_scenario
from chatlab_tui.experiments.design.grid import Grid
from tests.support.openings import complaint

ANN = '[[agents]]\nname = "Ann"\n'

TOP = "is in the wrong place. Move it to the top of the file, above every [heading]."


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('[ui]\nmouse = true\ndefault_model = "openai/x"', f'ui: "default_model" {TOP}'),
        ('[providers.openai]\ndefault_model = "openai/x"', TOP),
        ('[keys]\ndefault_model = "openai/x"', TOP),
        ('theme = "light"', '"theme" is in the wrong place. Move it under [ui].'),
        ('name = "Sam"', "Move it under [user] or under [[agents]]."),
        ('base_url = "x"', "Move it under [providers.NAME]."),
        ('user = "Sam"', 'Write [user] on a line of its own, and below it a line such as: name = "…"'),
        ('agents = ["Ann"]', "Write [[agents]] on a line"),
        ('[providers]\nopenai = "sk-secret"', "Write [providers.openai] on a line"),
    ],
)
def test_a_slip_in_the_config_is_told_its_fix(content, said):
    paths.config_file().write_text(content)
    message = complaint(lambda: Lab().config)
    assert said in message and "sk-secret" not in message


def test_a_stray_key_of_a_scenario_is_told_its_place():
    assert f'agents #1: "premise" {TOP}' in complaint(parse_scenario, tomllib.loads(ANN + 'premise = "x"'))
    assert "Move it under [run]." in complaint(parse_scenario, tomllib.loads("turns = 2\n" + ANN))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (f"repeats = 2\n{ANN}[sweep]", "Move it under [sweep]."),
        (f"{ANN}[sweep]\nturns = 2", "Move it under [run]."),
        (f'{ANN}[[sweep.judges]]\nname = "a"\nquestion = "b"\npremise = "x"', TOP),
    ],
)
def test_a_stray_key_of_an_experiment_is_told_its_place(content, said):
    assert said in complaint(Grid, tomllib.loads(content), "x", Config(default_model="ollama/m"))


def test_a_bundled_experiment_is_sent_to_sweep():
    assert "chatlab sweep haggle" in complaint(find_scenario, "haggle")


def test_the_config_is_not_offered_as_a_scenario(monkeypatch):
    monkeypatch.chdir(paths.config_file().parent)
    for file in (paths.config_file(), paths.keys_file(), paths.config_file().with_name("mine.toml")):
        file.touch()
    message = complaint(find_scenario, "zzz")
    assert "Choose from: mine.toml" in message and message.count(".toml") == 1
