"""Handing a text to $EDITOR while replies go on streaming."""

import asyncio
import os
import tempfile
from pathlib import Path

from chatlab_tui.core.errors import InputError
from chatlab_tui.text.decoding import decode
from chatlab_tui.ui.chat.screen import ChatScreen


async def edit_outside(chat: ChatScreen, text: str) -> str:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    with tempfile.TemporaryDirectory(prefix="chatlab-") as folder:
        path = Path(folder, "text.md")
        path.write_text(text, encoding="utf-8")
        # Without the batch, a repaint would draw over the editor.
        with chat.app.batch_update():
            if chat.app.is_headless:
                status = await _run(chat, editor, path)
            else:
                with chat.app.suspend():
                    status = await _run(chat, editor, path)
        edited = text
        if path.exists():
            edited = decode(path.read_bytes()).replace("\r\n", "\n")
    if status and edited == text:
        raise InputError(f'The editor "{editor}" ended with status {status}. Set $EDITOR to one that works.')
    return edited.removesuffix("\n")


async def _run(chat: ChatScreen, editor: str, path: Path) -> int:
    """Run the editor and return its exit status. This must not raise, or Textual would not resume."""
    try:
        process = await asyncio.create_subprocess_exec("/bin/sh", "-c", f'exec {editor} "$1"', "sh", path)
    except OSError:
        return 127
    chat.external_editor = process
    status = await process.wait()
    chat.external_editor = None
    return status
