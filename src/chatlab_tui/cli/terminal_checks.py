"""What the terminal supports, as far as its environment tells."""

import locale
import os
import shutil
import subprocess
import sys

from chatlab_tui.providers.checkup import Check

_MIN_COLUMNS = 60
_MIN_LINES = 16
_TMUX_FIX = "add to ~/.tmux.conf: set -g set-clipboard on"


def check_terminal() -> list[Check]:
    return [_screen(), _colours(), _encoding(), _copying()]


def _screen() -> Check:
    term = os.environ.get("TERM", "")
    if term in ("", "dumb"):
        return Check("warn", f"TERM is {term or 'unset'}: the full screen needs another. chatlab run works.")
    if not any(stream and stream.isatty() for stream in (sys.stdout, sys.stderr)):
        return Check("-", f"{term}, but the output is not going to a terminal")
    columns, lines = shutil.get_terminal_size()
    if columns < _MIN_COLUMNS or lines < _MIN_LINES:
        return Check("warn", f"{term}, {columns}×{lines}: chatlab needs {_MIN_COLUMNS}×{_MIN_LINES}")
    return Check("ok", f"{term}, {columns}×{lines}")


def _colours() -> Check:
    if os.environ.get("NO_COLOR"):
        return Check("-", "no colours, because NO_COLOR is set")
    if os.environ.get("COLORTERM") in ("truecolor", "24bit"):
        return Check("ok", "24-bit colour")
    if "256color" in os.environ.get("TERM", ""):
        return Check("ok", "256 colours")
    return Check("ok", "16 colours")


def _encoding() -> Check:
    encoding = locale.getencoding()
    if encoding.lower().replace("-", "") == "utf8":
        return Check("ok", "UTF-8")
    return Check("warn", f"the locale's encoding is {encoding}. Set LANG to a UTF-8 locale, such as C.UTF-8.")


def _copying() -> Check:
    if os.environ.get("TMUX"):
        setting = _tmux_clipboard()
        if setting == "on":
            return Check("ok", "tmux passes copied text on (set-clipboard on)")
        state = f"drops copied text (set-clipboard {setting})" if setting else "may drop copied text"
        return Check("warn", f"tmux {state}. To fix it, {_TMUX_FIX}")
    if os.environ.get("STY") or os.environ.get("TERM_PROGRAM") == "Apple_Terminal":
        return Check("warn", "this terminal ignores OSC 52, so copying will not arrive. Use chatlab export.")
    return Check("-", f"copying uses OSC 52, which some terminals ignore. For tmux, {_TMUX_FIX}")


def _tmux_clipboard() -> str:
    try:
        command = ["tmux", "show-options", "-sv", "set-clipboard"]
        return subprocess.run(command, capture_output=True, text=True, timeout=5).stdout.strip()
    except (OSError, subprocess.TimeoutExpired):
        return ""
