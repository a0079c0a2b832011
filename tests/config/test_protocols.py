import pytest

from chatlab_tui.app.lab import Lab
from chatlab_tui.config.config import Config
from chatlab_tui.config.python_files import functions_in
from chatlab_tui.core.game_types import GameProtocol, Phase
from tests.support.openings import complaint

GOOD = '''premise = """
[[phases]]
"""
agents = [{ name = "North" }, { name = "South", role = "guest" }]

[run]
rounds = 2

[[phases]]
name = "talk"

[[phases]]
name = "move"
who = ["North", "guest"]
together = true
sees = ["talk"]
answer = { move = ["J", "F"] }
payoffs = { "J J" = [8, 8], "J F" = [0, 10], "F J" = [10, 0], "F F" = [5, 5] }
'''


def opened_from(path, text):
    path.write_text(text)
    return Lab(Config()).from_scenario(str(path))


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ('"guest"]', '"gest"]', 14, 'Did you mean "guest"?'),
        ('sees = ["talk"]', 'sees = ["tlak"]', 16, 'Did you mean "talk"?'),
        ("together", "togther", 15, 'Did you mean "together"?'),
        ("together = true", 'together = "yes"', 15, "true or false"),
        ("together = true", 'tally = "mov"', 15, 'Did you mean "move"?'),
        ("together = true", 'until = { move = "G" }', 15, '"G" is not a choice'),
        ('["J", "F"] }', '"numbr" }', 17, 'Did you mean "number"?'),
        ('["J", "F"] }', '["J", "j"] }', 17, "must be different"),
        (', "F F" = [5, 5]', "", 18, 'no row for "F F"'),
        ("[5, 5]", "[5]", 18, "needs 2 numbers"),
        ("[5, 5]", '[5, 5], "F G" = [1, 1]', 18, '"F G" is not one choice'),
        ("[5, 5]", "[5, nan]", 18, "payoffs"),
        ('name = "move"', 'name = "talk"', 13, "another phase"),
        ('name = "talk"', 'prompt = "Hi"', 9, '"name" is missing'),
        ("rounds = 2", "rounds = 1001", 7, "1000"),
        ("rounds = 2", 'protocol = "council"', 7, "only one of"),
        ("rounds = 2", 'order = "random"', 7, "would do nothing"),
    ],
)
def test_a_mistake_is_named_with_its_line(tmp_path, old, new, line, said):
    problem = complaint(opened_from, tmp_path / "game.toml", GOOD.replace(old, new))
    assert f"game.toml: line {line}: " in problem and said in problem


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('protocol = "concil"', 'Did you mean "council"?'),
        ('protocol = "../outside.toml"', "only files in its own folder"),
        ('referee = "os.system"', "--python FILE"),
        ("rounds = 3", "A plain run counts turns"),
    ],
)
def test_a_scenario_can_only_name_what_is_there_for_it(tmp_path, line, said):
    problem = complaint(opened_from, tmp_path / "game.toml", f'[[agents]]\nname = "Ann"\n[run]\n{line}')
    assert "line 4: " in problem and said in problem


def test_a_protocol_beside_a_scenario_serves_it(tmp_path):
    (tmp_path / "mine.toml").write_text('[run]\nrounds = 2\n[[phases]]\nname = "talk"')
    opening = opened_from(
        tmp_path / "game.toml", '[[agents]]\nname = "Ann"\n[run]\nprotocol = "mine.toml"\nrounds = 3'
    )
    assert opening.setup.protocol == GameProtocol(name="mine", phases=(Phase(name="talk"),), rounds=3)


def test_a_python_file_offers_only_its_own_functions_and_its_faults_have_lines(tmp_path):
    (path := tmp_path / "mine.py").write_text(
        "from os import system\nasync def auction(game): ...\ndef _own(): ..."
    )
    assert list(functions_in(path)) == ["auction"]
    path.write_text("\n1 / 0")
    assert "line 2: ZeroDivisionError" in complaint(functions_in, path)
