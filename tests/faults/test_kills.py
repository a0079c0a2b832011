import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest

from chatlab_tui.files.reading import from_text
from chatlab_tui.store.library import Library
from tests.faults import busy_victim
from tests.support.games import sent
from tests.support.openings import archive
from tests.support.scripted import Scripted
from tests.support.table import opened

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def kill_at_random(dice):
    """What the victim acknowledged. Short replies put the kill among writes; long ones, in a stream."""
    tokens, longest = dice.choice([(1, 0.3), (1, 0.3), (20, 0.6), (1000, 2.2)])
    command = [sys.executable, "-m", "tests.faults.victim", str(tokens)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env=os.environ | {"PYTHONPATH": str(ROOT)}
    ) as victim:
        assert victim.stdout.readline().startswith(b'["ready"')
        time.sleep(dice.uniform(0, longest))
        victim.kill()
        return [json.loads(line) for line in victim.stdout]


@pytest.mark.timeout(1800)
async def test_kill_9_loses_no_acknowledged_message_and_at_most_a_second_of_a_stream(tmp_path, request):
    dice, path = random.Random(9), tmp_path / "chatlab.db"
    Library(path).create(archive())
    kept, streams_checked = {}, 0
    for _ in range(200 if request.config.getoption("--long") else 12):
        reports = kill_at_random(dice)
        library, models = Library(path), Scripted()
        assert library.database.value("PRAGMA integrity_check") == "ok"
        async with opened(library.open(), models) as room:
            await room.idle()
            messages = {message.id: message for message in room.reader.scan()}
            assert (room.reader.length(), room.activity.busy, models.requests) == (len(messages), False, [])
        assert all(message.status != "streaming" for message in messages.values())
        kept |= {row: text for kind, row, text, _ in reports if kind == "kept"}
        assert all(messages[row].text.startswith(text) for row, text in kept.items())
        # The victim's own clock is used, so that a busy machine cannot fail this.
        for kind, row, number, at in reports:
            later = [r for r in reports if r[3] > at + 1]
            if kind == "token" and row not in kept and len(later) > 5:
                assert f"w{number}" in messages[row].text.split()
                streams_checked += 1
    assert kept and streams_checked


@pytest.mark.timeout(1800)
async def test_a_game_with_a_file_tools_and_summaries_goes_on_after_kill_9(tmp_path, request):
    dice, library, cut_short = random.Random(9), Library(tmp_path / "chatlab.db"), 0
    for _ in range(60 if request.config.getoption("--long") else 4):
        async with opened(library.create(busy_victim.opening()), Scripted()) as room:
            room.editor.post("The rules.", files=[from_text("Mind the ANVIL.", "rules.txt")])
            for agent in room.reader.setup.agents:
                room.editor.change_speaker(agent.id, tools=("marks",))

        command, environment = [sys.executable, "-m", busy_victim.__name__], {"PYTHONPATH": str(ROOT)}
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment) as victim:
            called = [victim.stdout.readline() for _ in range(dice.randint(1, 40))]
            time.sleep(dice.uniform(0, 0.02))
            victim.kill()
            called = [line.decode().strip() for line in (*called, *victim.stdout)]

        assert library.database.value("PRAGMA integrity_check") == "ok"
        async with busy_victim.opened(library.open(), called.append) as room:
            await room.idle()
            cut_short += any(message.status == "interrupted" for message in room.reader.tree())
            stop = await room.run()
            assert (stop.reason, stop.outcome.scores) == ("done", {"Ann": 0, "Bob": 10 * busy_victim.ROUNDS})
            replies = [m for m in room.reader.tree() if m.generation and m.generation.tool_use]
            stored = [json.loads(c.arguments)["id"] for m in replies for c in m.generation.tool_use.calls]
            assert len(called) == len(set(called)) and set(called) <= set(stored)
            last = room.past_request(replies[-1].id)
            assert last.exact and "ANVIL" in sent(last.request) and "So far, a game." in sent(last.request)
    assert cut_short
