"""Two rooms on one database, each with its own connection and presence, as two processes have."""

import asyncio
import shutil

import pytest

from chatlab_tui.app.mailbox import Mailbox
from chatlab_tui.core.commands import Ask, Pause, Start, Stop
from chatlab_tui.core.events import MessageChanged, Notice, PathChanged, RunStopped
from chatlab_tui.core.messages import Message
from chatlab_tui.store.library import Library
from tests.support.openings import archive
from tests.support.scripted import DONE, Scripted
from tests.support.table import opened
from tests.support.waiting import until


@pytest.fixture
def join(sit, tmp_path):
    return lambda *script: sit(*script, store=Library(tmp_path / "chatlab.db").open(), name="Maria")


@pytest.mark.slow
async def test_a_follower_sees_the_stream_and_takes_the_run_over(sit, join):
    more, end = asyncio.Event(), asyncio.Event()
    driver = await sit(["Half", more, " more", end, DONE])
    driver.room.send(Start(3))
    follower = await join()
    await until(lambda: follower.lines == [("Ann", "Half")])
    more.set()
    await until(lambda: follower.lines == [("Ann", "Half more")])
    assert follower.room.activity.elsewhere
    follower.room.send(Pause())
    await until(lambda: driver.room.activity.run.state == "pausing")
    end.set()
    await driver.room.idle()
    await follower.do(Start())
    assert follower.speakers == ["Ann", "Bob", "Ann"]
    assert (len(driver.models.requests), len(follower.models.requests)) == (1, 2)


async def test_an_interjection_is_answered_by_the_one_driver(sit, join):
    gate = asyncio.Event()
    driver = await sit([gate, "One", DONE])
    driver.room.send(Ask((driver.id("Ann"),)))
    follower = await join()
    await until(lambda: follower.lines)
    follower.me.post("Hello")
    follower.room.send(Ask((follower.id("Bob"),)))
    gate.set()
    await driver.room.idle()
    assert (driver.sent, follower.models.requests) == ([("user", "[Ann]: One\n\n[Maria]: Hello")], [])


@pytest.mark.slow
async def test_a_follower_can_stop_the_run(sit, join):
    driver = await sit(["Half", asyncio.Event()])
    driver.room.send(Start(3))
    follower = await join()
    await until(lambda: follower.lines)
    follower.room.send(Stop())
    await until(lambda: not follower.room.activity.busy and follower.last.status == "stopped")
    assert follower.room.activity.run is None


def test_a_reader_who_lags_costs_bounded_memory():
    mailbox = Mailbox()
    for number in range(1, 5000):
        for text in ("a", "ab"):
            mailbox.put(MessageChanged(Message(id=number, parent=0, speaker="s", text=text, created=0), True))
        mailbox.put(Notice(str(number)))
    events = mailbox.take()
    assert len(events) < 250
    assert PathChanged() in events
    assert (events[-1].message.id, events[-1].message.text, mailbox.take()) == (4999, "ab", [])


async def test_a_follower_hears_why_the_run_stopped(sit, join):
    gate = asyncio.Event()
    driver = await sit([gate, "One", DONE], run={"max_cost": 0.001})
    driver.room.send(Start(9))
    follower = await join()
    gate.set()
    assert (await until(lambda: follower.heard(RunStopped)))[0].reason == "cost"


async def test_a_room_that_is_closing_starts_nothing_new(library, join):
    models = Scripted([asyncio.Event()])
    async with opened(library.create(archive()), models) as room:
        room.send(Start(1))
        follower = await join()
        await until(lambda: models.requests)
        follower.room.send(Start(20))
    assert len(models.requests) == 1


async def test_a_driver_whose_claim_was_taken_stops(sit, join, tmp_path):
    driver = await sit([asyncio.Event()])
    driver.room.send(Start(3))
    await until(lambda: driver.models.requests)
    shutil.rmtree(tmp_path / "chatlab.db-drivers")
    await join()
    await driver.room.idle()
    assert len(driver.models.requests) == 1


@pytest.mark.slow
@pytest.mark.parametrize("signalled", [False, True])
async def test_what_a_follower_asked_for_is_done_once_when_the_driver_quits(library, join, signalled):
    async with opened(library.create(archive()), Scripted(["Half", asyncio.Event()])) as driver:
        driver.send(Ask((driver.reader.setup.named("Ann").id,)))
        follower = await join("Mine.")
        follower.room.send(Ask((follower.id("Bob"),)))
        await until(lambda: driver._ownership.load_room().has_work)
        if signalled:
            driver.leave()
            await driver.idle()
    await until(lambda: follower.lines[-1:] == [("Bob", "Mine.")] and not follower.room.activity.busy)
    assert len(follower.models.requests) == 1 and not library.open().ownership.commands()


async def test_a_newcomers_first_message_can_be_read_before_the_next_poll(sit, join):
    table = await sit()
    (await join()).me.post("Hello")
    assert [table.reader.setup.speaker(m.speaker).name for m in table.reader.after(None, 9)] == ["Maria"]


async def test_a_stop_that_its_driver_never_read_does_not_stop_the_next_reply(library, join):
    async with opened(library.create(archive()), Scripted(["Half", asyncio.Event()])) as driver:
        driver.send(Ask((driver.reader.setup.named("Ann").id,)))
        follower = await join([gate := asyncio.Event(), "Mine.", DONE])
        follower.room.send(Stop())
    follower.room.send(Ask((follower.id("Bob"),)))
    assert not library.open().ownership.commands()
    gate.set()
    await follower.room.idle()
    assert follower.last.status == "complete"


async def test_a_followers_command_leaves_the_store_before_its_request_is_sent(sit, join, library):
    driver = await sit([gate := asyncio.Event(), "One", DONE])
    driver.room.send(Ask((driver.id("Ann"),)))
    (await join()).room.send(Ask((driver.id("Bob"),)))
    await until(lambda: driver.room._ownership.load_room().has_work)
    driver.models.answer = lambda request: f"Left: {len(library.open().ownership.commands())}"
    gate.set()
    await driver.room.idle()
    assert driver.last.text == "Left: 0"
