"""A process with no terminal that takes a paused run to its end. This is how /detach frees the shell."""

import os
import subprocess
import sys
from contextlib import redirect_stdout

import msgspec

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.session import Session
from chatlab_tui.cli.process.shutdown import end_session, stop_on_signals
from chatlab_tui.config import api_keys
from chatlab_tui.config.config import Config
from chatlab_tui.core.commands import Start
from chatlab_tui.core.errors import ChatlabError, explained
from chatlab_tui.log import log_thread_errors

_READY = b"running\n"


class _Handover(msgspec.Struct):
    """What the new process is told."""

    config: Config
    keys: dict[str, str]
    python_files: list[str]
    max_cost: float | None


def spawn(conversation_id: str, lab: Lab) -> None:
    """Start a process that goes on with the run, and return once it has taken over.

    It gets this process's config, whatever became of the file. The config and the keys go through a
    pipe, because anyone can read a process's arguments.
    """
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, conversation_id],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert child.stdin and child.stdout
    with child.stdin:
        handover = _Handover(lab.config, api_keys.keys_in_use(), lab.python_files, lab.max_cost)
        child.stdin.write(msgspec.msgpack.encode(handover))  # JSON has no `inf`
    answer = child.stdout.readline()
    if answer != _READY:
        cause = answer.decode(errors="replace").strip()
        raise ChatlabError(f"The run could not be handed on, and is paused. {cause}".strip())


def _take_over(conversation_id: str) -> None:
    handover = msgspec.msgpack.decode(sys.stdin.buffer.read(), type=_Handover)
    for name, key in handover.keys.items():
        api_keys.use_key(name, key)
    with redirect_stdout(sys.stderr):  # standard output is for the one line of answer
        lab = Lab(handover.config, max_cost=handover.max_cost)
        session = Session(lab.load_python(handover.python_files))
    conversation = session.thread.submit(session.open, conversation_id).result()
    stop_on_signals(session)
    session.thread.submit(conversation.set_human_present, False).result()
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
