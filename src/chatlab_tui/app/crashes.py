"""What is shown of a bug: where it happened, but no variables and no keys."""

import traceback

from chatlab_tui.config.api_keys import redact


def describe_crash(error: BaseException) -> str:
    trace = redact("".join(traceback.format_exception(error)))
    return f"{trace}\nchatlab hit a bug. Your conversation is saved: chatlab open"
