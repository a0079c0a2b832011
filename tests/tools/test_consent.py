"""Who may let a call run, and what is kept of it."""

import subprocess
import sys
from pathlib import Path

import pytest
import tomli_w
from msgspec.structs import replace

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.session import Session
from chatlab_tui.config.protocols import bundled_protocol
from chatlab_tui.core.commands import Ask, Regenerate, Start, Stop, WhatIf
from chatlab_tui.formats.export import exported, html, jsonl, md
from chatlab_tui.formats.importing.detect import ImportFile
from tests.support.fake_vendors import Call, Fail
from tests.support.table import Table
from tests.support.tooling import answer, calls, helper, notes
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def echo(text):
    return Call("t__echo", {"text": text})


@pytest.fixture
async def table(room):
    return await room(uses=["t"], tools={"t": helper("tool_server")})


def ask(table):
    table.room.send(Ask((table.id("Ann"),)))


async def test_once_no_and_for_the_conversation(table, fake):
    fake.say([echo("a"), echo("b")], [echo("c"), echo("d")], "Done.", [echo("e")], "Again.", [echo("f")])
    ask(table)
    asked = [(await answer(table, choice)).arguments for choice in ("once", "no", "conversation")]
    await table.room.idle()
    assert asked == [f'{{"text": "{text}"}}' for text in "abc"]
    assert fake.requests[2].results == ["a", "The user refused this call.", "c", "d"]
    await table.ask("Ann")
    table.room.revoke_consents()
    ask(table)
    await answer(table, "no")
    await table.room.idle()
    assert notes() == ["a", "c", "d", "e"]


@pytest.mark.parametrize(("deed", "state"), [("stop", "stopped"), ("leave", "refused")])
async def test_a_waiting_call_ends_with_a_stop_or_when_the_person_leaves(table, fake, deed, state):
    fake.say([echo("a")])
    ask(table)
    await until(lambda: table.room.waiting_calls)
    table.room.send(Stop()) if deed == "stop" else await table.session.finish_work()
    await table.room.idle()
    assert (calls(table.last)[0][1], notes(), table.room.waiting_calls) == (state, [], [])


async def test_another_window_sees_the_steps_and_can_answer(table, fake):
    fake.say([echo("a")], [echo("b")], "Done.")
    ask(table)
    await answer(table, "no")
    session = Session(Lab(), "Guest")
    guest = Table(await session.open(table.room.id))
    await until(lambda: [place for _, place, _ in guest.room.waiting_calls] == [1])
    assert [state for _, state, _ in calls(guest.room.waiting_calls[0][0])] == ["refused", "waiting"]
    await answer(guest, "once")
    await table.room.idle()
    await session.end()
    assert notes() == ["b"]


async def test_a_call_is_stored_before_it_runs_and_a_crash_does_not_repeat_it(fake):
    fake.write_config(tools={"t": helper("tool_server", allow="*")})
    Path("s.toml").write_text(
        tomli_w.dumps({"agents": [{"name": "Ann", "model": "lab/tiny", "tools": ["t"]}]})
    )
    fake.say([echo("a"), Call("t__hang"), echo("b")])
    command = [sys.executable, "-m", "chatlab_tui", "run", "s.toml", "--turns", "1", "--allow", "t"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        await until(lambda: "hang" in notes())
        process.kill()
    session = Session(Lab())
    table = Table(await session.open(None))
    crashed = table.last
    fake.say([echo("a"), Call("t__hang"), echo("b")], [echo("a")], "Done.")
    await table.do(Start())
    resumed = table.room.past_request(table.last.id)
    await table.ask("Ann")
    await session.end()
    told = fake.requests[1].messages[-1][1]
    assert resumed.exact and '"a"} -> a\n' in told and "It may have run" in told
    assert "cut off" not in str(fake.requests[-1].messages)
    stored, unknown, first, insisted = fake.requests[3].results
    assert (
        stored.startswith("[Not run again") and stored.endswith("\na") and unknown.endswith("may have run.")
    )
    assert (first, insisted) == ("b", "a")
    assert crashed.status == "interrupted" and table.last.status == "complete"
    assert [result for _, _, result in calls(crashed)] == [
        "a",
        "No result came. It may have run.",
        "It was not run.",
    ]
    assert notes() == ["a", "hang", "b", "a"]


def test_a_resumed_sweep_does_not_repeat_a_call(bench, fake):
    fake.write_config(tools={"t": helper("tool_server", allow="*")}, allow_tools=["t"])
    bench.write([{"name": "Ann", "tools": ["t"]}], {"turns": 1})
    fake.say([echo("a")], Fail(400), [echo("a")], Fail(400), [echo("a")], "Done.")
    assert [bench.command()[0] for _ in range(3)] == [1, 1, 0]
    assert notes() == ["a"] and fake.requests[-1].results[0].endswith("It gave:]\na")


async def test_exports_show_calls_as_text_and_a_purge_erases_them(table, fake, tmp_path):
    fake.say([echo("<b>walrus</b>\x1b[2J")], "Done.")
    ask(table)
    await answer(table, "once")
    await table.room.idle()
    library = table.session.lab.library
    archive = library.archive(library.open(table.room.id))
    assert "<pre>&lt;b&gt;walrus&lt;/b&gt;␛[2J</pre>" in html.write(archive)
    assert "```\n<b>walrus</b>␛[2J\n```" in md.write(archive)
    assert '"name": "t__echo"' in jsonl.write(archive, "id").replace('":"', '": "')
    table.me.purge(table.last.id)
    assert not [
        file for file in tmp_path.glob("chatlab.db*") if file.is_file() and b"walrus" in file.read_bytes()
    ]


async def test_rewriting_history_keeps_calls_and_repeats_none(table, fake):
    fake.say([echo("a")], "Done.", [echo("b")], "Again.")
    ask(table)
    await answer(table, "conversation")
    await table.room.idle()
    first, me = table.last, table.me
    me.edit(first.id, "Edited.")
    me.delete(first.id)
    me.undo()
    me.branch(1)
    me.jump(first.id)
    assert (table.last.text, calls(table.last)) == ("Edited.", [("t__echo", "done", "a")])
    table.room.revoke_consents()
    me.undo()
    table.room.send(Regenerate(first.id, me.id))
    await answer(table, "once")
    await table.room.idle()
    assert (calls(table.last), notes()) == ([("t__echo", "done", "b")], ["a", "b"])
    assert fake.requests[2].results == []


async def test_deleting_a_reply_withdraws_its_question(table, fake):
    fake.say([echo("a")])
    ask(table)
    await until(lambda: table.room.waiting_calls)
    table.me.delete(table.last.id)
    await table.room.idle()
    table.me.undo()
    assert (calls(table.last)[0][1], table.room.waiting_calls, notes()) == ("stopped", [], [])


async def test_each_branch_of_a_what_if_asks_for_itself(table, fake):
    fake.answer = lambda request: "Done." if request.results else [echo("a")]
    table.room.send(WhatIf(message=1, turns=1, times=2))
    for choice in ("once", "no"):
        await answer(table, choice)
    await table.room.idle()
    states = sorted(calls(message)[0][1] for message in table.reader.tree() if message.generation)
    assert (states, notes()) == (["done", "refused"], ["a"])


async def test_calls_survive_export_and_import_and_one_that_waited_never_runs(table, fake, tmp_path):
    fake.say([echo("a"), echo("b")])
    ask(table)
    await answer(table, "once")
    await until(lambda: table.room.waiting_calls)
    library, config = table.session.lab.library, table.session.lab.config
    (tmp_path / "chat").write_text(exported(library.archive(library.open()), "c", "json", config))
    (archive,) = ImportFile(tmp_path / "chat", config)
    copy = Table(await table.session.start(archive))
    assert calls(copy.last) == [("t__echo", "done", "a"), ("t__echo", "stopped", "It was not run.")]
    assert (copy.room.waiting_calls, notes()) == ([], ["a"])


async def test_a_player_is_neither_asked_about_nor_shown_the_calls_of_another(table, fake):
    fake.say([echo("a")], "My answer.")
    table.me.take_seat(table.id("Bob"))
    table.room.begin(bundled_protocol("council"))
    table.room.send(Start())
    await until(lambda: table.room.activity.run and table.room.activity.run.state == "waiting")
    table.room.answer("Mine.", table.id("Bob"))
    table.reader.revealed = True
    reply = next(message for message in table.reader.scan() if message.generation)
    table.reader.revealed = False
    assert calls(reply)[0][1] == "refused"
    assert table.reader.seen(replace(reply, id=999)).generation.tool_use is None
