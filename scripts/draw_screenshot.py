"""Draws the README's picture. Its lines are a scripted opening, so no model is named as their author."""

import asyncio
import os
import re
import tempfile
from pathlib import Path

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.session import Session
from chatlab_tui.config.config import Config
from chatlab_tui.config.opening import opening_of
from chatlab_tui.config.scenarios import parse_scenario
from chatlab_tui.ui.actions.table import GROUPS
from chatlab_tui.ui.app import ChatlabApp
from chatlab_tui.ui.keymap import Keymap

PICTURE = Path(__file__).parents[1] / "docs" / "screenshot.svg"
SCENARIO = {
    "title": "Waterloo, revisited",
    "agents": [{"name": name} for name in ("Napoleon", "Wellington", "Historian")],
    "messages": [
        {"speaker": "User", "text": "Gentlemen, who deserved to win?"},
        {"speaker": "Napoleon", "text": "I did."},
    ],
}
HISTORIAN = """Neither of you has mentioned **the Prussians**:

- Blücher was beaten at Ligny two days before, and marched to the guns anyway.
- From half past four, his army was pulling the French reserves to Plancenoit."""


async def draw(database: Path) -> str:
    lab = Lab(Config(), database)
    session = Session(lab)
    conversation = await session.thread.call(
        session.start, opening_of(parse_scenario(SCENARIO), lab.config, "local/unused.gguf")
    )
    editor, (_, wellington, historian) = conversation.editor, conversation.reader.setup.agents

    def play() -> None:
        editor.edit_into_branch(
            2, "The ground was mud until noon. Give me a dry morning, and you are in the sea."
        )
        editor.edit(editor.post("It rained.", wellington.id).id, "You had the same rain as I did, sir.")
        editor.post("Ask them about Blücher.", audience=(historian.id,))
        editor.post(HISTORIAN, historian.id)

    await session.thread.call(play)
    app = ChatlabApp(session, conversation, Keymap(GROUPS, {}))
    async with app.run_test(size=(88, 25)) as pilot:
        await pilot.press("shift+tab")
        picture = app.export_screenshot(title="chatlab")
    await session.thread.call(session.end)
    return picture


os.environ.pop("NO_COLOR", None)
os.environ["COLORTERM"] = "truecolor"
with tempfile.TemporaryDirectory() as folder:
    svg = asyncio.run(draw(Path(folder, "chatlab.db")))
# The reader's own monospace font will do, and then the picture fetches nothing.
svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
PICTURE.write_text(svg.replace("Fira Code", "Menlo, Consolas, DejaVu Sans Mono"), encoding="utf-8")
