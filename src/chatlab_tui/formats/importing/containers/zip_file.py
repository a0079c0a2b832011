"""A zip from anywhere. Its names are never used as paths, and what it unpacks to is bounded."""

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import IO

from chatlab_tui.core.errors import InputError

ZIP = (b"PK\x03\x04", b"PK\x05\x06")  # the second is an empty one
MAX_LISTING = 64 << 20  # bytes of the list of files
MAX_RATIO = 100  # it may unpack to so many times its size
ALLOWANCE = 256 << 20  # and to this many bytes more
_BLOCK = 1 << 16
_ENCRYPTED = 1  # a bit of a member's flags
_CONVERSATIONS = re.compile(r"conversations(-\d+)?\.json", re.IGNORECASE)
# AI Studio and LibreChat write a file for each conversation, under its title.
_ONE_CONVERSATION = re.compile(rb'\W*\{\s*"(runSettings|systemInstruction|chunkedPrompt|conversationId)"')
_FILE_ID = re.compile(r"file[-_][A-Za-z0-9]+")
_DAMAGE = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError, OverflowError)


def base_name(member: zipfile.ZipInfo) -> str:
    return member.filename.replace("\\", "/").rpartition("/")[2]


class _ShortReads(io.RawIOBase):
    """`zipfile` reads the list of files at once, at whatever length the zip claims."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def read(self, size: int = -1, /) -> bytes:
        if size > MAX_LISTING:
            raise InputError("this zip file lists too many files. Unpack it, and import those that you need.")
        return self._file.read(size)

    def seek(self, offset: int, whence: int = 0, /) -> int:
        return self._file.seek(offset, whence)

    def seekable(self) -> bool:
        return True


class ZipFile:
    def __init__(self, file: IO[bytes]) -> None:
        self._allowance = ALLOWANCE + MAX_RATIO * file.seek(0, 2)
        try:
            self._zip = zipfile.ZipFile(_ShortReads(file))
        except _DAMAGE:
            raise InputError("this zip file is damaged or cut off. Download it again.") from None
        self.members = [
            member
            for member in self._zip.infolist()
            if base_name(member) and not base_name(member).startswith("._")  # those are macOS's own
        ]

    def conversations(self) -> list[zipfile.ZipInfo]:
        """Returns the members that hold conversations, in the order of their names."""
        found = [member for member in self.members if _CONVERSATIONS.fullmatch(base_name(member))]
        if not found:
            found = [member for member in self.members if self._is_one_conversation(member)]
        return sorted(found, key=lambda member: member.filename)

    def _is_one_conversation(self, member: zipfile.ZipInfo) -> bool:
        with suppress(InputError):
            return bool(_ONE_CONVERSATION.match(self.read(member, 100)))
        return False

    @cached_property
    def by_file_id(self) -> dict[str, zipfile.ZipInfo]:
        """ChatGPT starts the name of each upload and picture with its id."""
        return {found[0]: member for member in self.members if (found := _FILE_ID.match(base_name(member)))}

    def read(self, member: zipfile.ZipInfo, size: int) -> bytes:
        """Returns at most `size` bytes of the member."""
        self._admit(member, size)
        return b"".join(self._blocks(member, size))

    def source(self, member: zipfile.ZipInfo, limit: int) -> Callable[[], Iterator[bytes]]:
        """Returns a function that unpacks the member, a block at a time, whenever it is called."""
        if member.file_size > limit:
            raise InputError(f"larger than the limit of {limit >> 20:,} MB.")
        self._admit(member, limit)
        return partial(self._blocks, member, limit)

    def _admit(self, member: zipfile.ZipInfo, size: int) -> None:
        """Checks that `size` bytes of the member may be unpacked, and counts them against the allowance."""
        if member.flag_bits & _ENCRYPTED:
            raise InputError("it is encrypted. Unpack the zip file with its password.")
        # `zipfile` unpacks a block of any other method whole, however large it turns out.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError("it is packed by an unusual method. Unpack the zip file yourself.")
        needed = min(member.file_size, size)
        if needed > self._allowance:
            raise InputError(f"the zip file unpacks to more than {MAX_RATIO} times its size.")
        self._allowance -= needed

    def _blocks(self, member: zipfile.ZipInfo, size: int) -> Iterator[bytes]:
        try:
            with self._zip.open(member) as packed:
                while size and (block := packed.read(min(size, _BLOCK))):
                    size -= len(block)
                    yield block
        except _DAMAGE:
            raise InputError("it is damaged in the zip file. Download that again.") from None
