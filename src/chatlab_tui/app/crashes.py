"""What is shown of a bug that ends the process: where it happened, but no variables and no keys."""

import traceback

from chatlab_tui.config.secrets import redact
from chatlab_tui.log import log_bug


def describe_crash(error: BaseException) -> str:
    trace = redact("".join(traceback.format_exception(error)))
    logged = log_bug(error, "running a command")
    return f"{trace}\n{logged}\nchatlab hit a bug. Your conversation is saved: chatlab open"
