import asyncio

import pytest

from chatlab_tui.core.commands import Ask, Regenerate, WhatIf
from chatlab_tui.core.errors import InputError, ProviderError
from chatlab_tui.core.events import Explored, Notice
from chatlab_tui.core.history.merging import merge_edits
from tests.support.waiting import until

TALK = [("User", "one"), ("Ann", "two"), ("Bob", "three")]


def texts(table):
    assert table.reader.length() == len(table.lines)
    return [text for _, text in table.lines]


async def test_undo_and_redo_walk_back_and_forth(sit):
    table = await sit(messages=TALK)
    table.me.edit(1, "uno")
    table.me.delete(2)
    table.me.post("four")
    states = [["uno", "three"], ["uno", "two", "three"], ["one", "two", "three"]]
    for expected in states:
        table.me.undo()
        assert texts(table) == expected
    assert not table.reader.message(1).edited
    with pytest.raises(InputError, match="Nothing to undo"):
        table.me.undo()
    for expected in [*states[1::-1], ["uno", "three", "four"]]:
        table.me.redo()
        assert texts(table) == expected
    table.me.undo()
    table.me.post("new")
    with pytest.raises(InputError, match="Nothing to redo"):
        table.me.redo()


async def test_undo_reaches_past_the_replies_that_came_since(sit):
    table = await sit("later", messages=TALK)
    table.me.delete(2)
    await table.ask("Ann")
    table.me.undo()
    assert texts(table) == ["one", "two", "three", "later"]


async def test_changes_to_the_cast_are_undone_too(sit):
    table = await sit(agents=[{"name": "Ann", "system": "Be brief."}, "Bob"])
    before = table.reader.setup.agents
    table.me.change_speaker(table.id("Ann"), model="ollama/other", extra={"top_p": 0.5})
    ann = table.reader.setup.named("Ann")
    assert (ann.model, ann.system) == ("ollama/other", "Be brief.")
    table.me.move_agent(ann.id, 1)
    table.me.add_agent("Cy")
    table.me.change_rules(stop_phrases=("x",))
    assert [agent.name for agent in table.reader.setup.agents] == ["Bob", "Ann", "Cy"]
    for _ in range(4):
        table.me.undo()
    assert (table.reader.setup.agents, table.reader.setup.rules.stop_phrases) == (before, ())


async def test_two_speakers_cannot_share_a_name(sit):
    table = await sit()
    with pytest.raises(InputError, match="already someone called"):
        table.me.change_speaker(table.id("Ann"), name=" bob")


async def test_regenerating_keeps_the_old_continuation(sit):
    table = await sit("again", messages=TALK)
    await table.do(Regenerate(2, table.me.id, table.id("Bob"), "ollama/other"))
    assert table.lines == [("User", "one"), ("Bob", "again")]
    assert (table.sent, table.last.generation.model) == ([("user", "[User]: one")], "ollama/other")
    assert table.reader.alternatives(table.last) == [2, 4]
    assert table.me.switch(4, -1) == 2
    assert texts(table) == ["one", "two", "three"]
    table.me.undo()
    assert texts(table) == ["one", "again"]
    table.me.undo()
    assert texts(table) == ["one", "two", "three"]
    table.me.redo()
    assert texts(table) == ["one", "again"]


async def test_a_branch_returns_to_where_it_was_left(sit):
    table = await sit(messages=TALK)
    table.me.edit_into_branch(3, "THREE")
    table.me.switch(4, -1)
    table.me.edit_into_branch(1, "ONE")
    table.me.switch(5, -1)
    assert texts(table) == ["one", "two", "three"]


async def test_a_branch_with_nothing_in_it_yet_can_be_left_again(sit):
    table = await sit(messages=TALK)
    table.me.branch(1)
    assert texts(table) == ["one"]
    table.me.switch(1, 1)
    assert texts(table) == ["one", "two", "three"]


async def test_alternatives_are_seen_through_a_deleted_message(sit):
    table = await sit(messages=TALK)
    table.me.edit_into_branch(2, "TWO")
    table.me.switch(4, -1)
    table.me.delete(2)
    assert table.reader.alternatives(table.last) == [3, 4]


async def test_a_regenerated_blind_reply_stays_blind(sit):
    table = await sit(messages=TALK[:1])
    await table.ask("Ann", "Bob")
    await table.do(Regenerate(table.last.id, table.me.id))
    assert table.sent == [("user", "[User]: one")]


async def test_a_purge_leaves_no_trace_and_no_undo(sit, tmp_path):
    table = await sit(["<think>hunter2think</think>hunter2raw"])
    await table.ask("Ann")
    table.me.edit(1, "hunter2edit")
    asked = await table.ask("Bob")
    assert table.me.purge(1)
    assert "Cannot undo" in table.me.undo()[0]
    assert not table.room.past_request(asked.id).exact
    assert not [
        file for file in tmp_path.glob("chatlab.db*") if file.is_file() and b"hunter2" in file.read_bytes()
    ]


async def test_a_what_if_leaves_the_path_alone_until_one_is_adopted(sit):
    table = await sit(messages=TALK)
    plan = WhatIf(message=1, turns=2, times=3, text="uno", agent=table.id("Ann"), system="Be rude.")
    await table.do(plan)
    result = table.heard(Explored)[-1]
    assert (result.finished, [len(column) for column in result.columns]) == (True, [2, 2, 2])
    assert texts(table) == ["one", "two", "three"]
    assert [r.system.startswith("Be rude.") for r in table.models.requests] == [True] * 3 + [False] * 3
    assert all(table.room.past_request(m).exact for column in result.columns for m in column)
    table.me.adopt(plan, result.columns[1][-1])
    assert (table.speakers, texts(table)[0]) == (["User", "Ann", "Bob"], "uno")
    assert table.reader.setup.named("Ann").system == "Be rude."
    table.me.undo()
    assert (texts(table), table.reader.setup.named("Ann").system) == (["one", "two", "three"], "")


async def test_two_edits_of_different_words_are_both_kept(sit, library):
    first = await sit(messages=[("Ann", "the red fox ran home")])
    second = await sit(store=library.open(), name="Maria")
    first.me.edit(1, "the grey fox ran home", "the red fox ran home")
    second.me.edit(1, "the red fox ran away", "the red fox ran home")
    assert texts(second) == ["the grey fox ran away"]


async def test_two_edits_of_the_same_words_are_both_revisions(sit, library):
    first = await sit(messages=[("Ann", "red")])
    second = await sit(store=library.open(), name="Maria")
    first.me.edit(1, "grey", "red")
    second.me.edit(1, "blue", "red")
    assert [revision.text for revision in second.reader.revisions(second.last)] == ["red", "grey", "blue"]
    assert "Someone else edited" in second.heard(Notice)[0].text
    assert "Cannot undo" in first.me.undo()[0]
    assert texts(first) == ["blue"]


async def test_undo_takes_back_ones_own_change_only(sit, library):
    first = await sit(messages=TALK)
    second = await sit(store=library.open(), name="Maria")
    first.me.delete(1)
    second.me.delete(2)
    first.me.undo()
    assert texts(first) == ["one", "three"]


@pytest.mark.parametrize(
    ("ours", "theirs", "merged"),
    [
        ("x b c", "a b y", "x b y"),
        ("a b c d", "a c", "a c d"),
        ("a x c", "a y c", None),
        ("a x c", "a x c", "a x c"),
    ],
)
def test_merging(ours, theirs, merged):
    assert merge_edits("a b c", ours, theirs) == merged


async def test_regenerating_a_failed_blind_answer_keeps_the_others_and_a_purge_finds_their_copies(sit):
    table = await sit(ProviderError("auth", "bad key"), "Bob's", "Ann's", messages=TALK[:1])
    await table.ask("Ann", "Bob")
    await table.do(Regenerate(2, table.me.id))
    assert (texts(table), table.sent) == (["one", "Ann's", "Bob's"], [("user", "[User]: one")])
    assert table.room.past_request(table.last.id).exact
    table.me.purge(table.last.id)
    assert "Bob's" not in str(table.reader.tree())


async def test_a_rewritten_copy_stays_hidden_and_pinned(sit):
    table = await sit(messages=[{"speaker": "User", "text": "secret", "hidden": True, "pinned": True}])
    await table.do(WhatIf(message=1, turns=1, times=1, text="secret too"))
    assert "secret" not in str(table.sent)
    assert table.me.edit_into_branch(1, "other").pinned


async def test_undo_does_not_take_anothers_posts_off_the_transcript(sit, library):
    first = await sit(messages=TALK)
    await first.do(Regenerate(3, first.me.id))
    (await sit(store=library.open(), name="Maria")).me.post("mine")
    assert "Cannot undo" in first.me.undo()[0]
    assert texts(first)[-1] == "mine"


async def test_a_regeneration_is_not_queued_behind_another_reply(sit):
    table = await sit([asyncio.Event()], messages=TALK)
    table.room.send(Ask((table.id("Ann"),)))
    await until(lambda: table.models.requests)
    with pytest.raises(InputError, match="Another reply"):
        table.room.send(Regenerate(2, table.me.id))
