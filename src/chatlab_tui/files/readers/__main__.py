"""The child process of `documents.py`. It takes a document on standard input, and prints its text as JSON."""

import json
import resource
import signal
import sys
from contextlib import suppress
from importlib import import_module

from chatlab_tui.files.readers.output import Output, Refusal


def _limit_this_process(seconds: float, memory: int) -> None:
    # The kernel ends it at the alarm, even inside a native library and after chatlab itself has been killed.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # the limit is lower already, or this is macOS
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))


def _answer(reader: str, data: bytes, max_characters: int) -> dict[str, object]:
    output = Output(max_characters)
    try:
        import_module(f"{__package__}.{reader}").read(data, output)
    except Refusal as refusal:
        return {"problem": str(refusal)}
    return {"text": "\n".join(output.lines).strip(), "pages": output.pages, "plots": output.plots}


def main() -> None:
    task = json.loads(sys.argv[1])
    _limit_this_process(task["seconds"], task["memory"])
    print(json.dumps(_answer(task["reader"], sys.stdin.buffer.read(), task["characters"])))


if __name__ == "__main__":
    main()
