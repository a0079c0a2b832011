"""What every process that drives a conversation does about signals and about its end."""

import signal
import threading

from chatlab_tui.app.session import Visit
from chatlab_tui.cli.output import report
from chatlab_tui.core.errors import StoreError


def stop_on_signals(visit: Visit) -> threading.Event:
    """SIGTERM and Ctrl+C stop the work, which saves it. The event says that one came."""
    stopped = threading.Event()

    def stop(number: int, frame: object) -> None:
        stopped.set()
        visit.host.submit(visit.stop_work)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    return stopped


def end_visit(visit: Visit) -> None:
    """Close everything. A reply that the database would not take is printed, so that it is not lost."""
    unsaved = visit.host.submit(visit.end).result()
    for message in unsaved:
        report(f"This reply could not be saved:\n\n{message.text}\n")
    if unsaved:
        raise StoreError(f"The database {visit.lab.library.database.path} could not be written.")
