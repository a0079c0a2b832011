import re
import shlex

import pytest

from tests.support.processes import CAST
from tests.support.terminal import Terminal, chatlab

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("leaving", [["ctrl+q"], ["/detach", "enter"]])
def test_a_player_joins_a_game_leaves_and_comes_back_without_being_sent_another_role(fake, leaving):
    fake.say("target: Willow", "target: Willow", "target: Willow")
    chatlab("run", "werewolf", "--turns", "1", "--model", CAST[0]["model"])
    arguments = ["open", "--as", "Birch"]
    for _ in range(2):
        with Terminal(*arguments, size=(100, 60)) as terminal:
            terminal.shows("playing Birch", "Your secret role")
            terminal.type(*leaving)
            assert terminal.exit_code() == 0
        output = terminal.output.decode()
        assert len(set(re.findall(r"Your secret role is (\w+)", output))) == 1
        arguments = shlex.split(re.search(r"To come back: chatlab (.*)", output)[1])
        assert arguments[2:] == ["--as", "Birch"]
