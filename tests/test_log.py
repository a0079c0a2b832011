"""A bug is written down with its traceback, and with nothing that anyone said."""

import asyncio
import stat
import threading

import pytest

from chatlab_tui import log, paths
from chatlab_tui.app.engine_thread import EngineThread
from chatlab_tui.core.commands import Start, Stop
from chatlab_tui.core.events import Notice
from tests.support.openings import archive
from tests.support.waiting import until, wait_until

PRIVATE = "sk-private-words"


def fail(*_):
    try:
        {}[PRIVATE]
    except KeyError as error:
        raise ValueError(PRIVATE) from error


def logged():
    text = paths.log_file().read_text() if paths.log_file().exists() else ""
    assert PRIVATE not in text
    return "in fail" in text and "KeyError" in text and "ValueError" in text


async def test_an_internal_error_points_to_the_log_and_so_does_doctor(sit, chatlab, fake):
    table = await sit(messages=[("User", PRIVATE)])
    table.models.answer = fail
    stop = await table.room.run(1)
    assert stop.detail == f"Internal error: ValueError. The details are in {paths.log_file()}"
    assert logged() and stat.S_IMODE(paths.log_file().stat().st_mode) == 0o600
    assert str(paths.log_file()) in (await asyncio.to_thread(chatlab, "doctor"))[1]


@pytest.mark.slow
async def test_a_listener_that_raises_is_logged_and_another_process_can_still_stop_the_run(sit, library):
    table = await sit([asyncio.Event()])
    table.room.listen(fail)
    table.room.send(Start(3))
    await until(lambda: table.models.requests)
    other = await sit(store=library.open(), name="Maria")
    other.me.post("Hello")
    await until(lambda: table.reader.setup.find("Maria"))
    other.room.send(Stop())
    await table.room.idle()
    assert logged()


@pytest.mark.slow
async def test_the_watcher_outlives_a_bug(sit, library, monkeypatch):
    table = await sit(store=(store := library.create(archive())))
    with monkeypatch.context() as patch:
        patch.setattr(store.ownership, "activity", fail)
        assert "Internal error" in (await until(lambda: table.heard(Notice)))[0].text
    (await sit(store=library.open(), name="Maria")).me.post("Hello")
    await until(lambda: table.reader.setup.find("Maria"))
    assert logged()


async def fail_unawaited():
    asyncio.get_running_loop().call_soon(fail)


@pytest.mark.parametrize("work", [fail, fail_unawaited])
def test_work_on_the_engines_thread_that_nobody_waits_for(work):
    thread = EngineThread()
    thread.submit(work)
    wait_until(logged)
    thread.close()


def test_a_thread_that_dies(monkeypatch):
    monkeypatch.setattr(threading, "excepthook", threading.excepthook)
    log.log_thread_errors()
    threading.Thread(target=fail).start()
    wait_until(logged)


def test_the_log_is_bounded_and_one_that_cannot_be_written_says_so(monkeypatch, tmp_path):
    monkeypatch.setattr(log, "MAX_BYTES", 500)
    for _ in range(50):
        log.log_bug(ValueError(), "testing")
    assert sum(path.stat().st_size for path in tmp_path.glob("chatlab.log*")) < 1500
    monkeypatch.setenv("CHATLAB_LOG", str(tmp_path))
    assert "cannot be written" in log.log_bug(ValueError(), "testing")
