"""Keeping the parts of a huge import in a temporary file, so that it takes little memory."""

import marshal
import os
import tempfile
import weakref
import zlib
from collections.abc import Collection, Iterator
from typing import IO, Any, Generic, TypeVar

import msgspec

from chatlab_tui.core.errors import InputError

T = TypeVar("T")
HELD = 1 << 20  # about how many characters a spool keeps in memory
_ITEM_SIZE = 200  # what an item takes beside its text


class BlockFile:
    """Numbered blocks in a temporary file. The file has no name, and is made when it is first needed."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._places: list[tuple[int, int]] = []  # each block's start and size

    @property
    def is_used(self) -> bool:
        return bool(self._places)

    def write(self, data: bytes) -> int:
        """Adds a block, and returns its number."""
        try:
            if not self._file:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this)
                weakref.finalize(self, self._file.close)
            start = self._file.seek(0, os.SEEK_END)
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise InputError(f"cannot use the temporary folder: {error.strerror}. Set TMPDIR.") from None
        self._places.append((start, len(data)))
        return len(self._places) - 1

    def read(self, number: int) -> bytes:
        assert self._file
        start, size = self._places[number]
        return os.pread(self._file.fileno(), size, start)

    def write_value(self, value: Any) -> int:
        """Adds a block of plain lists and dicts. It is compressed, as it may be most of a large file."""
        return self.write(zlib.compress(marshal.dumps(value), level=1))

    def read_value(self, number: int) -> Any:
        return marshal.loads(zlib.decompress(self.read(number)))


class Spool(Generic[T]):
    """A list of structs that moves to a temporary file once it is long."""

    def __init__(self, kind: type[T]) -> None:
        self._kind = kind
        self._file = BlockFile()
        self._blocks: list[int] = []
        self._held: list[T] = []
        self._held_size = 0
        self._count = 0

    def append(self, item: T, size: int) -> None:
        """`size` is about how many characters of text the item holds."""
        self._held.append(item)
        self._held_size += size + _ITEM_SIZE
        self._count += 1
        if self._held_size > HELD:
            self._blocks.append(self._file.write(msgspec.json.encode(self._held)))
            self._held = []
            self._held_size = 0

    def __iter__(self) -> Iterator[T]:
        for number in self._blocks:
            yield from msgspec.json.decode(self._file.read(number), type=list[self._kind])  # type: ignore[name-defined]
        yield from self._held

    def __len__(self) -> int:
        return self._count

    def __contains__(self, item: object) -> bool:
        return any(item == held for held in self)

    def finished(self) -> Collection[T]:
        """Returns a plain list if all is still in memory, and otherwise the spool."""
        return self if self._blocks else self._held
