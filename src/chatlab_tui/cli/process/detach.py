"""A process with no terminal that takes a paused run to its end. This is how /detach frees the shell."""

import json
import os
import subprocess
import sys

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.session import Session
from chatlab_tui.cli.process.shutdown import end_session, stop_on_signals
from chatlab_tui.config import api_keys
from chatlab_tui.core.commands import Start
from chatlab_tui.core.errors import ChatlabError, explained
from chatlab_tui.log import log_thread_errors

_READY = b"running\n"


def spawn(conversation_id: str) -> None:
    """Returns once the successor is driving. Keys go through a pipe: arguments can be read by anyone."""
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, conversation_id],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert child.stdin and child.stdout
    with child.stdin:
        child.stdin.write(json.dumps(api_keys.keys_in_use()).encode())
    if (answer := child.stdout.readline()) != _READY:
        cause = answer.decode(errors="replace").strip()
        raise ChatlabError(f"The run could not be handed on, and is paused. {cause}".strip())


def _take_over(conversation_id: str) -> None:
    for name, key in json.load(sys.stdin).items():
        api_keys.use_key(name, key)
    session = Session(Lab())
    conversation = session.thread.submit(session.open, conversation_id).result()
    stop_on_signals(session)
    session.thread.submit(conversation.send, Start()).result()
    try:
        os.write(1, _READY)
        session.thread.submit(session.finish_work).result()
    finally:
        end_session(session)


if __name__ == "__main__":
    log_thread_errors()
    try:
        _take_over(sys.argv[1])
    except Exception as error:
        print(explained(error, "taking a run over"))
