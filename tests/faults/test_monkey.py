"""Random keys, commands, clicks and resizes while replies stream. A crash fails the test."""

import asyncio
import random
from contextlib import suppress
from pathlib import Path

import pytest
from textual import events

from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.requests import Delta, Exchange
from chatlab_tui.core.tool_types import ToolCall
from chatlab_tui.ui.actions.table import GROUPS
from chatlab_tui.ui.keymap import Keymap
from tests.support.games import any_legal_answer, prompt_of
from tests.support.openings import archive
from tests.support.scripted import DONE, Scripted
from tests.support.ui import window

pytestmark = pytest.mark.slow

# These leave the app, start another program, or look for models beyond the scripted one.
LEFT_OUT = {"quit", "detach", "editor", "connect", "model"}
KEYS = [
    key
    for action in Keymap(GROUPS, {}).by_name.values()
    if action.name not in LEFT_OUT
    for key in action.keys.split()
]
KEYS += ["enter", "escape", "tab", "ctrl+s"] * 5 + ["backspace", "space", "y", "2", "@", "/", "up", "down"]
ARGUMENTS = [
    "",
    "",
    "Ann",
    "Bob, Ann psst",
    "3",
    "[/b]\x1b[2J",
    "ollama/x",
    "left",
    "order random",
    "md",
    "view direct",
    "notes.txt",
    ".",
    "vote Tea?",
    "mill: It burned.",
]
PIECES = [
    "word ",
    "**bold** ",
    "\n",
    "\n- item ",
    "\n| a | b |\n|-|-|\n| 1 ",
    "\n```py\nx",
    "李白🙂",
    "[/b]",
    "\x1b[",
]


class Rambler(Scripted):
    def __init__(self, seed):
        super().__init__()
        self.dice = random.Random(seed)

    async def stream(self, request):
        for _ in range(self.dice.randrange(40)):
            await asyncio.sleep(0.01)
            yield Delta(self.dice.choice(PIECES), reasoning="hm " * (self.dice.random() < 0.05))
        if self.dice.random() < 0.1:
            raise ProviderError("server", "[/INST] broke")
        if request.tools and self.dice.random() < 0.5:
            name = self.dice.choice(["read_file", "list_files", "[/b]\x1b[2J"])
            yield Exchange((ToolCall(id="1", name=name, arguments='{"path": "notes.txt"}'),), [])
        elif self.dice.random() < 0.7:
            with suppress(TypeError):  # a question in a form that it does not know
                yield Delta("\n" + any_legal_answer("It", prompt_of(request), request))
        yield DONE

    def cached_models(self, provider):
        return []

    async def list_models(self, provider, refresh=False):
        return []


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(40 if metafunc.config.getoption("--long") else 3))


@pytest.mark.timeout(600)
async def test_random_use_never_crashes(seed, monkeypatch):
    dice = random.Random(seed)
    monkeypatch.setattr("chatlab_tui.ui.actions.library.connect", lambda chat: asyncio.sleep(0))
    monkeypatch.setenv("VISUAL", "true")
    commands = [action.name for action in Keymap(GROUPS, {}).by_name.values() if action.name not in LEFT_OUT]
    Path("notes.txt").write_text("".join(PIECES))
    agents = [{"name": name, "context_tokens": 1500, "memory": "summary"} for name in ("Ann", "Bob", "Cy")]
    async with window(archive(agents, [("User", "Go"), ("Ann", "On")]), models=Rambler(seed)) as ui:
        for line in [[], ["/folder .", "/attach notes.txt"], ["/attach notes.txt", "/council Tea?"]][
            seed % 3
        ]:
            await ui.say(line)
        await ui.say("/run 1000")
        for _ in range(150):
            roll, (width, height) = dice.random(), ui.app.size
            if roll < 0.55:
                for key in dice.choices(KEYS, k=dice.randint(1, 4)):  # in a burst, as over a slow link
                    ui.app.post_message(
                        events.Key(
                            {"/": "slash", "@": "at", ":": "colon"}.get(key, key),
                            key if len(key) == 1 else None,
                        )
                    )
                await ui.pilot.pause()
            elif roll < 0.8:
                await ui.press("ctrl+u")
                await ui.say(f"/{dice.choice(commands)} {dice.choice(ARGUMENTS)}")
            elif roll < 0.94:
                await ui.pilot.click(offset=(dice.randrange(width), dice.randrange(height)))
            else:
                await ui.pilot.resize_terminal(dice.randint(12, 170), dice.randint(5, 50))
        assert ui.app.is_running
        await ui.app.chat.session.thread.call(ui.app.chat.session.stop_work)
        await ui.settled()
        assert ui.reader.length() == len(ui.lines)
        assert not any("Internal error" in notice.text for notice in ui.chat.hint_bar.notices)
