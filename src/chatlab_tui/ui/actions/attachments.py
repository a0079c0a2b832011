"""Files in the draft and on messages: attaching, pasting, viewing and removing them."""

import asyncio
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import partial
from itertools import count, islice
from pathlib import PurePath
from urllib.parse import unquote, urlsplit

from chatlab_tui.core.attachments import Attachment, File, is_long, reader_of
from chatlab_tui.core.cast import MAX_NAME, mentions
from chatlab_tui.core.errors import ChatlabError, HeldBack, InputError, did_you_mean
from chatlab_tui.core.history.editing import MAX_MESSAGE
from chatlab_tui.core.messages import Message
from chatlab_tui.paths import expanded, typed_path
from chatlab_tui.text import plural
from chatlab_tui.ui.actions.files import write_file
from chatlab_tui.ui.chat.input_area import Prompt
from chatlab_tui.ui.chat.screen import ChatScreen

_MENTION = re.compile(r"""(?<![^\s(])@(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\ |\S)+))""")
_CODE = re.compile(r"^```.*?(?:^```|\Z)|`[^`\n]+`", re.DOTALL | re.MULTILINE)
# What is a file's name even if there is no such file, unlike @pytest.fixture or @alice.smith.
_FILE_LIKE = re.compile(
    r"[^(:@]*(/[^(:@]*|\.(\w{1,3}|toml|ya?ml|json\w?|html|jpeg|webp|java|diff|patch|swift|ipynb))",
    re.IGNORECASE,
)
_MEDIA_NAME = re.compile(r"\.(png|jpe?g|gif|webp|pdf)\Z", re.IGNORECASE)
_SAYS = re.compile(r"/(send|post|all|whisper|note|as)\s")  # commands that post the draft's files
_MAX_NAMED = 500


async def _stage(chat: ChatScreen, files: Sequence[File]) -> None:
    await chat.call(chat.conversation.attach, files)
    chat.refresh_bars()


async def _attach_named(chat: ChatScreen, names: Sequence[str]) -> tuple[str, bool]:
    """All of them or none. Gives what to say, and whether to say it before anything is sent."""
    from chatlab_tui.files.finding import find

    had = {file.attachment for file in chat.conversation.files}
    found = await asyncio.to_thread(lambda: [find(name) for name in names])
    await _stage(chat, [file for each in found for file in each.files])
    several = [each for each in found if each.is_folder or each.skipped]
    new = any(file.attachment not in had for each in several for file in each.files)
    return " ".join(each.summary for each in several), new


def _names_in(text: str) -> list[str]:
    """One path, with or without quotes round its spaces, or else several."""
    with suppress(ValueError):
        if not os.path.lexists(typed_path(text)):
            words = shlex.split(text)
            return [unquote(urlsplit(word).path) if word.startswith("file://") else word for word in words]
    return [str(typed_path(text))]


async def attach(chat: ChatScreen, paths: str) -> None:
    told, _ = await _attach_named(chat, _names_in(paths))
    chat.to_composer()
    chat.show_notice(
        f"{told} Attached to your next message. Backspace in the empty bar takes a file off.".strip()
    )


async def attach_mentioned(chat: ChatScreen, text: str) -> None:
    """The files that a message names with @. It is held back once for a folder, or for a missing file."""
    names, missing, prose = list[str](), "", _CODE.sub(" ", text) if "@" in text else ""
    for mention in islice(_MENTION.finditer(prose), _MAX_NAMED):
        written = (mention[1] or mention[2] or mention[3]).replace("\\ ", " ")
        bare = re.sub(r"(['’]s)?[.,;:!?)\]\"'”]*\Z", "", written)
        is_file_like = bool(mention[3] is None or _FILE_LIKE.fullmatch(bare))
        called = mentions(prose[mention.start() : mention.start() + MAX_NAME + 2], chat.setup.present, "@")
        if called and (not is_file_like or chat.setup.find(bare)):
            continue
        if there := next((name for name in (written, bare) if name and os.path.lexists(expanded(name))), ""):
            names.append(there)
        elif is_file_like and "*" in bare and text != chat.input.doubted:
            names.append(bare)
        elif is_file_like:
            missing = missing or bare
    again = "To send it as it is, send it again."
    if missing and text != chat.input.doubted:
        chat.input.doubted = text
        raise InputError(f"{missing}: there is no such file. {again}")
    try:
        told, first = await _attach_named(chat, names) if names else ("", False)
    except InputError as error:
        raise InputError(f"{error} To name it without attaching it, put it in `backticks`.") from None
    if first:
        raise HeldBack(f"{told} Send it again to go on.")


async def take_paste(chat: ChatScreen, text: str) -> bool:
    """Attach files that were dropped on the terminal, or fold a long paste. False if it is ordinary text."""
    area, text = chat.input, text.replace("\r\n", "\n").replace("\r", "\n")
    typed = area.composer.text or text
    if area.prompt or (re.match(r"/[a-z-]+\s", typed) and not (area.composer.text and _SAYS.match(typed))):
        return False
    if area.last_paste and area.last_paste[0] == text:
        attachments, area.last_paste = area.last_paste[1], None
        if {*attachments} <= {file.attachment for file in chat.conversation.files}:
            await _take_off_draft(chat, attachments)
            return False
    before = chat.conversation.files
    try:
        if is_long(text) and text.strip():
            from chatlab_tui.files.reading import from_text

            taken = {file.attachment.name for file in before}
            name = next(name for n in count(1) if (name := f"pasted text{f' {n}' * (n > 1)}") not in taken)
            await _stage(chat, [from_text(text.replace("\0", "␀"), name)])
            told = "Folded."
        elif names := _dropped(chat, text):
            told = (await _attach_named(chat, names))[0] or "Attached."
        else:
            return False
    except ChatlabError as error:
        chat.show_notice(str(error), "error")
        return len(text) > MAX_MESSAGE  # which the input bar could not send either
    area.last_paste = text, [file.attachment for file in chat.conversation.files if file not in before]
    chat.show_notice(f"{told} To have it as text in the input bar instead, paste it again.")
    return True


def _dropped(chat: ChatScreen, text: str) -> list[str]:
    if not re.match(r"\s*['\"]?(/[^/]|~/|file://)", text):
        return []
    names = _names_in(text)
    if all(os.path.isabs(path := expanded(name)) and os.path.exists(path) for name in names):  # noqa: PTH110, PTH117
        return names
    if len(names) == 1 and _MEDIA_NAME.search(names[0]):
        chat.show_notice(
            "That file is not on this machine. Over SSH, copy it here first, such as with scp.", "warning"
        )
    return []


async def _take_off_draft(chat: ChatScreen, attachments: Sequence[Attachment]) -> None:
    await chat.call(chat.conversation.unattach, attachments)
    chat.refresh_bars()


async def take_off_last(chat: ChatScreen) -> None:
    await _take_off_draft(chat, [chat.conversation.files[-1].attachment])


def _holders(chat: ChatScreen) -> Iterator[Message | None]:
    """Where a command looks for files: the selected message, or else the draft (None) and then upwards."""
    if chat.scope == "transcript":
        yield chat.message()
        return
    yield None
    yield from reversed(chat.conversation.reader.with_files())


def _held(chat: ChatScreen, name: str) -> tuple[Message | None, list[Attachment], list[Attachment]]:
    """The first holder of a file with this name or pattern, or of any file; all its files; and those."""
    known = list[str]()
    for holder in _holders(chat):
        files = list(holder.attachments) if holder else [file.attachment for file in chat.conversation.files]
        wanted = name.strip().strip("\"'").replace("\\ ", " ").rstrip("/") or "*"
        forms = (wanted, f"{wanted}/*", f"*/{wanted}")
        if named := [f for f in files if f.name == wanted] or [
            f for f in files if any(fnmatchcase(f.name, form) for form in forms)
        ]:
            return holder, files, named
        known += (file.name for file in files)
    if not known:
        raise InputError("There is no attached file here. /attach PATH adds one.")
    raise InputError(f'No attached file is called "{name}". {did_you_mean(name, known[:20])}')


async def _remove(chat: ChatScreen, holder: Message | None, files: Sequence[Attachment]) -> None:
    what = files[0].name if len(files) == 1 else plural(len(files), "file")
    if holder:
        await chat.call(chat.conversation.editor.unattach, holder.id, files)
        chat.show_notice(f"Removed {what} from its message. /undo brings it back.")
    else:
        await _take_off_draft(chat, files)
        chat.show_notice(f"Took {what} off the draft.")


async def unattach(chat: ChatScreen, name: str) -> None:
    holder, _, named = _held(chat, name)
    await _remove(chat, holder, named)


async def view(chat: ChatScreen, name: str) -> None:
    from chatlab_tui.ui.screens.viewer import Deed, Viewer

    holder, files, named = _held(chat, name)
    drafted = (blob for file in chat.conversation.files for blob in file.contents)
    read = chat.conversation.reader.content if holder else reader_of(drafted)

    async def chosen(choice: tuple[Deed, Attachment]) -> None:
        deed, file = choice
        if deed == "remove":
            await _remove(chat, holder, [file])
        else:
            save = partial(write_file, chat, content=read(file.digest))
            chat.open_prompt(Prompt("Save as", PurePath(file.name).name, save))

    await chat.open(Viewer(files, files.index(named[0]), read), chosen)
