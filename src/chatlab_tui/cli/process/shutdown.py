"""What every process that drives a conversation does about signals and about its end."""

import signal
import threading

from chatlab_tui.app.session import Session
from chatlab_tui.cli.output import report
from chatlab_tui.core.errors import StoreError


def stop_on_signals(session: Session) -> threading.Event:
    """Make SIGTERM and Ctrl+C stop the work, which saves it. The returned event is set when one comes."""
    stopped = threading.Event()

    def stop(number: int, frame: object) -> None:
        stopped.set()
        session.thread.submit(session.stop_work)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    return stopped


def end_session(session: Session) -> None:
    """Close everything. A reply that the database would not take is printed, so that it is not lost."""
    unsaved = session.thread.submit(session.end).result()
    for message in unsaved:
        report(f"This reply could not be saved:\n\n{message.text}\n")
    if unsaved:
        raise StoreError(f"The database {session.lab.library.database.path} could not be written.")
