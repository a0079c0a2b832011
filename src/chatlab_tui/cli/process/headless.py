"""A run with no UI. The room has its own thread, so a reader who stalls or leaves cannot hold it up."""

import errno
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress

from chatlab_tui.app.open_conversation import OpenConversation
from chatlab_tui.app.session import Session
from chatlab_tui.cli.output import report
from chatlab_tui.cli.printing import Printer
from chatlab_tui.cli.process.shutdown import end_session, stop_on_signals
from chatlab_tui.cli.process.tui import forget_terminal
from chatlab_tui.core.commands import Pass
from chatlab_tui.core.errors import ChatlabError
from chatlab_tui.core.events import ActivityChanged, Event, Notice, RunStopped
from chatlab_tui.core.results.parts import Result

_LAST_PRINT_SECONDS = 2  # after a signal, for a reader who may never read
_Ending = tuple[RunStopped, Result]


def run_headless(
    session: Session,
    conversation: OpenConversation,
    work: Callable[[], Awaitable[RunStopped]],
    printer: Printer,
    ended_well: Callable[[RunStopped], bool] = lambda stop: False,
    narrow: Callable[[Result], Result] = lambda result: result,
    has_requirement: bool = False,
) -> int:
    """Do the work, end the session, and return the exit code.

    That is the result's own, or 0 if `ended_well` accepts the way in which the work ended. `narrow` takes
    from the result the part that is wanted. With `has_requirement`, a reader who leaves early is no success.
    """
    interrupted = stop_on_signals(session)
    news = threading.Event()
    printed = threading.Event()
    reader_left = threading.Event()
    failures: list[Exception] = []
    conversation.mailbox.wake = news.set

    def hang_up(*_: object) -> None:
        if os.isatty(1) or _is_dead(1):
            forget_terminal()
        stops = session.lab.config.ui.on_hangup == "stop"
        session.thread.submit(session.stop_work if stops else session.finish_work)

    async def work_to_result() -> _Ending:
        before = conversation.reader.head()
        stop = await work()
        # A game that goes another way leaves the old head behind, so its result is sought on the whole path.
        return stop, narrow(conversation.reader.result(stop, after=0 if stop.run.game else before))

    def print_all() -> None:
        try:
            _follow(session, conversation, printer, news, running)
        except BrokenPipeError:  # as after `| head`: nobody wants more
            reader_left.set()
            session.thread.submit(session.stop_work)
        except OSError as error:
            if _is_dead(1):
                hang_up()
            else:
                failures.append(ChatlabError(f"Cannot write the output: {error.strerror}."))
        except Exception as error:
            failures.append(error)
        finally:
            printed.set()

    signal.signal(signal.SIGHUP, hang_up)
    running = session.thread.submit(work_to_result)
    running.add_done_callback(lambda _: news.set())
    threading.Thread(target=print_all, name="printer", daemon=True).start()
    try:
        stop, result = running.result()
    finally:
        end_session(session)
    while not printed.wait(0.1):
        if interrupted.is_set() and not printed.wait(_LAST_PRINT_SECONDS):
            os._exit(130)  # all is saved; an ordinary exit would wait for the stuck output
    if failures:
        raise failures[0]
    if interrupted.is_set():
        return 130
    stopped_for_reader = reader_left.is_set() and stop.reason == "user"
    if ended_well(stop) or (stopped_for_reader and not has_requirement):
        return 0
    return result.exit_code


def _is_dead(descriptor: int) -> bool:
    """Return whether this is a terminal that has hung up."""
    try:
        os.get_terminal_size(descriptor)
    except OSError as error:
        return error.errno == errno.EIO
    return False


def _follow(
    session: Session,
    conversation: OpenConversation,
    printer: Printer,
    news: threading.Event,
    running: Future[_Ending],
) -> None:
    """Print the conversation as it grows, until the work is done."""
    my_turn = threading.Semaphore(0)
    listener = threading.Thread(target=_speak_when_asked, args=(session, conversation, my_turn), daemon=True)
    while True:
        news.clear()
        is_done = running.done()  # asked first, so that all that came before the end is printed
        events = conversation.mailbox.take()
        for event in events:
            if isinstance(event, Notice) and event.level == "error":
                printer.aside(event.text)
            elif isinstance(event, Notice):
                printer.remark(event.text)
        printer.print_new()
        if is_done:
            printer.print_stop(*running.result())
            return
        if any(map(_is_humans_turn, events)):
            report("Your turn. Type a line; an empty one passes.")
            my_turn.release()
            if listener.ident is None:
                listener.start()
        news.wait(printer.tick)


def _is_humans_turn(event: Event) -> bool:
    if not isinstance(event, ActivityChanged) or event.activity.run is None:
        return False
    return event.activity.run.state == "waiting"


def _speak_when_asked(session: Session, conversation: OpenConversation, my_turn: threading.Semaphore) -> None:
    """Post one line of standard input for each of the human's turns. At its end, the run pauses."""
    # Unbuffered, because Python cannot exit while a thread holds the lock of `sys.stdin`.
    with suppress(OSError), open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as lines:
        while True:
            my_turn.acquire()
            line = lines.readline()
            if not line:
                break
            if text := line.decode("utf-8-sig", "replace").strip():
                session.thread.submit(conversation.say, text)
            else:
                session.thread.submit(conversation.send, Pass())
    session.thread.submit(conversation.set_human_present, False)
