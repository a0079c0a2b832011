"""A list that moves to a temporary file once it is long, so that a huge conversation takes little memory."""

import os
import tempfile
import weakref
from collections.abc import Collection, Iterator
from typing import IO, Generic, TypeVar

import msgspec

from chatlab_tui.core.errors import InputError

T = TypeVar("T")
HELD = 1 << 20  # characters, about


class Spool(Generic[T]):
    def __init__(self, kind: type[T]) -> None:
        self._kind = kind
        self._held: list[T] = []
        self._size = self._count = 0
        self._file: IO[bytes] | None = None
        self._blocks: list[tuple[int, int]] = []  # each one's place and size in the file

    def append(self, item: T, size: int) -> None:
        self._held.append(item)
        self._size, self._count = self._size + size + 200, self._count + 1
        if self._size > HELD:
            try:
                if not self._file:
                    self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this)
                    weakref.finalize(self, self._file.close)
                data, place = msgspec.json.encode(self._held), self._file.seek(0, 2)
                self._file.write(data)
                self._file.flush()
            except OSError as error:
                raise InputError(f"cannot use the temporary folder: {error.strerror}. Set TMPDIR.") from None
            self._blocks.append((place, len(data)))
            self._held, self._size = [], 0

    def __iter__(self) -> Iterator[T]:
        for place, size in self._blocks:
            assert self._file
            yield from msgspec.json.decode(os.pread(self._file.fileno(), size, place), type=list[self._kind])  # type: ignore[name-defined]
        yield from self._held

    def __len__(self) -> int:
        return self._count

    def __contains__(self, item: object) -> bool:
        return any(item == held for held in self)

    def finished(self) -> Collection[T]:
        return self if self._blocks else self._held
