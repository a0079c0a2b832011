"""Draws the README's picture. Its lines are scripted, which the agents' model says."""

import asyncio
import os
import re
import tempfile
from collections.abc import AsyncGenerator
from pathlib import Path

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.session import Session
from chatlab_tui.config.config import Config
from chatlab_tui.config.opening import opening_of
from chatlab_tui.config.protocols import bundled_protocol
from chatlab_tui.config.scenarios import parse_scenario
from chatlab_tui.core.requests import Delta, Exchange, Finish, Profile, Request, StreamEvent
from chatlab_tui.core.tool_types import ToolCall
from chatlab_tui.core.usage import Usage
from chatlab_tui.files.reading import from_text
from chatlab_tui.providers.gateway import Gateway
from chatlab_tui.ui.actions.table import GROUPS
from chatlab_tui.ui.app import ChatlabApp
from chatlab_tui.ui.keymap import Keymap

PICTURE = Path(__file__).parents[1] / "docs" / "screenshot.svg"
DIFF = """diff --git a/cache.py b/cache.py
@@ -4,3 +4,3 @@
 def get(key):
-    with lock:
+    if key in store:
         return store[key]
"""
FILES = {"cache.py": "lock = Lock()\n" * 2 + "\n" * 83 + "#", "evict.py": "#\n" * 41}
# For each agent: its call and its answer.
SCRIPT = {
    "Skeptic": (
        ("read_file", '{"path": "evict.py"}'),
        "**No.** `evict()` can run between the check and the read, and then `get()` raises `KeyError`.\n\n"
        "- It needs two threads\n- Your tests use one",
    ),
    "Pragmatist": (
        ("read_file", '{"path": "cache.py"}'),
        "Not yet, but one lookup is atomic, so the lock can go:\n\n"
        "```python\ndef get(key):\n    return store.get(key)\n```",
    ),
    "Historian": (
        ("search_files", '{"text": "lock"}'),
        "The lock also guards `put()`. If readers skip it, one may see an entry *before* its expiry "
        "is set.\n\nI would keep it, and measure first.",
    ),
}


class Scripted(Gateway):
    async def profile(self, model: str) -> Profile:
        return Profile(priced=True, context_window=2000)

    def price(self, model: str, usage: Usage) -> float:
        return 0

    async def stream(self, request: Request) -> AsyncGenerator[StreamEvent, None]:
        (tool, arguments), answer = next(
            v for name, v in SCRIPT.items() if f"You are {name}" in request.system
        )
        if "ranking:" in request.messages[-1].content:
            yield Delta("ranking: A, B")
        elif "You chair" in request.messages[-1].content:
            yield Delta("Keep the lock.")
        elif request.exchanges:
            yield Delta(answer)
        else:
            yield Exchange((ToolCall(id="1", name=tool, arguments=arguments),), [])
        yield Finish("complete", "stop")


async def draw(folder: Path) -> str:
    for name, text in FILES.items():
        (folder / name).write_text(text)
    lab = Lab(Config(), folder / ".chatlab.db")
    lab.models = Scripted(lab.config)
    session = Session(lab)
    scenario = {
        "title": "Review the cache",
        "agents": [{"name": name} for name in SCRIPT],
        "run": {"seed": 1},
    }
    opening = opening_of(parse_scenario(scenario), lab.config, "ollama/scripted")
    conversation = await session.thread.call(session.start, opening)

    async def play() -> None:
        conversation.open_folder(str(folder))
        conversation.drafts.attach([from_text(DIFF, "change.diff")])
        conversation.begin(bundled_protocol("council"), "Is this safe under threads?")
        await conversation.run()

    await session.thread.call(play)
    app = ChatlabApp(session, conversation, Keymap(GROUPS, {}))
    async with app.run_test(size=(148, 30)) as pilot:
        await pilot.pause(1)
        app.chat.transcript.to_start()
        await pilot.press(*"And with a lock for each key?")
        picture = app.export_screenshot(title="chatlab")
    await session.thread.call(session.end)
    return picture


os.environ.pop("NO_COLOR", None)
os.environ["COLORTERM"] = "truecolor"
with tempfile.TemporaryDirectory() as folder:
    svg = asyncio.run(draw(Path(folder)))
# The reader's own monospace font will do, and then the picture fetches nothing.
svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
PICTURE.write_text(svg.replace("Fira Code", "Menlo, Consolas, DejaVu Sans Mono"), encoding="utf-8")
