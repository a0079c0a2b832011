"""What a turn reads and keeps follows the agent's window, whatever lies behind it."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from chatlab_tui.core.commands import Regenerate, WhatIf
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.messages import Generation, Message
from chatlab_tui.core.prompts.trimming import estimate_tokens, find_trim, remembered
from chatlab_tui.core.prompts.views import GAP_CUE
from chatlab_tui.store.library import Library
from tests.support.openings import archive

SMALL = [{"name": name, "context_tokens": 8000} for name in ("Ann", "Bob")]


def stored(library, texts, pins=(), **scenario):
    opening = archive(SMALL, **scenario)
    messages = [
        Message(
            id=n,
            parent=n - 1,
            speaker="s3" if n == 1 else f"s{n % 2 + 1}",
            text=text,
            created=0,
            pinned=n in pins,
            generation=None if n == 1 else Generation(model="ollama/m"),
        )
        for n, text in enumerate(texts, 1)
    ]
    return library.create(replace(opening, messages=messages, head=len(messages)))


def numbered(count):
    return [f"Message {n}. " + "word " * 20 for n in range(1, count + 1)]


async def work_of(sit, library, count, order):
    """The steps of SQLite's machine, which count rows that are scanned as well as those that are read."""
    table = await sit(store=stored(library, numbered(count), pins={50}, run={"order": order}))
    steps = []
    library.database._connection.set_progress_handler(lambda: steps.append(1), 100)
    await table.room.run(2)
    await table.do(Regenerate(table.last.id, table.me.id))
    await table.do(WhatIf(message=table.last.id, turns=1, times=2))
    done = len(steps)
    assert table.room.past_request(table.last.id).exact
    assert all(
        part in str(table.sent) for part in ("Message 1.", "Message 50.", GAP_CUE, f"Message {count}.")
    )
    return done


@pytest.mark.slow
@pytest.mark.parametrize("order", ["round-robin", "random"])
async def test_a_turn_does_no_more_work_at_100_000_messages_than_at_1_000(sit, library, order):
    assert await work_of(sit, library, 100_000, order) <= 1.2 * await work_of(sit, library, 1000, order)


async def test_a_past_request_keeps_what_was_pinned_and_present_then(sit, library):
    table = await sit(store=stored(library, numbered(600), pins={50}))
    reply = await table.ask("Ann")
    for message_id in (50, 60):
        table.me.toggle(message_id, "pinned")
    for message_id in (1, 2, 599):
        table.me.delete(message_id)
    table.me.edit(598, "Changed.")
    table.me.branch(300)
    seen = table.room.past_request(reply.id)
    assert seen.exact and seen.request.messages == table.models.requests[0].messages
    table.me.jump(reply.id)
    trimmed = table.room.past_request(reply.id).left_out["trimmed"]
    assert trimmed.newest[-1].id == seen.recipe.trim.resume - 1 and trimmed.count > 400


async def test_a_long_message_that_fits_is_not_dropped_to_make_room(sit, library):
    table = await sit(store=stored(library, [*numbered(300), "PASTED " * 2400, "Review it."]))
    await table.ask("Ann")
    assert "PASTED" in str(table.sent) and GAP_CUE in str(table.sent)


async def test_a_larger_window_brings_older_messages_back(sit, library):
    table = await sit(store=stored(library, numbered(3000)))
    first = (await table.ask("Ann")).generation.recipe.trim
    table.me.change_speaker(table.id("Ann"), context_tokens=32_000)
    assert (await table.ask("Ann")).generation.recipe.trim.resume < first.resume - 200


@pytest.mark.slow
@settings(max_examples=80)
@given(
    st.lists(st.integers(1, 60), min_size=1, max_size=60),
    st.sets(st.integers(1, 60), max_size=2),
    st.integers(400, 900),
)
def test_what_is_kept_fits_and_holds_the_pins_and_the_last_message(sizes, pins, budget):
    with tempfile.TemporaryDirectory() as folder:
        path = Conversation(stored(Library(Path(folder, "db")), ["word " * n for n in sizes], pins)).path()
        trim = find_trim(path, path.listener("s1"), budget)
        kept = [
            message
            for message in remembered(path, path.listener("s1"), trim)
            if not message.is_trimmed_by(trim)
        ]
    assert sum(estimate_tokens(message.text) + 8 for message in kept) <= budget
    assert {1, len(sizes), *(pin for pin in pins if pin <= len(sizes))} <= {message.id for message in kept}
    assert (trim is None) == (len(kept) == len(sizes))


async def test_no_gap_is_recorded_when_nothing_was_left_out(sit):
    table = await sit(agents=[{"name": "Ann", "context_tokens": 1000}])
    table.me.post("word " * 1000)
    assert (await table.ask("Ann")).generation.recipe.trim is None
