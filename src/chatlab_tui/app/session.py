"""One human's stay in the lab: the conversations that they have open, each on the host's thread."""

import asyncio
from contextlib import suppress

from chatlab_tui.app.engine_thread import Host
from chatlab_tui.app.lab import Lab
from chatlab_tui.app.open_conversation import Seat
from chatlab_tui.config.opening import own_name
from chatlab_tui.core.commands import Pause, Stop
from chatlab_tui.core.errors import StoreError
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import Message
from chatlab_tui.core.room import Room
from chatlab_tui.store.conversation import StoredRecords


class Visit:
    """Call the async methods through `host`."""

    def __init__(self, lab: Lab, name: str = "") -> None:
        self.lab, self.host = lab, Host()
        self._name = name
        self._seats: dict[str, Seat] = {}
        self._current: Seat | None = None
        self._departures: set[asyncio.Task[None]] = set()

    async def start(self, archive: Archive) -> Seat:
        return await self._sit(self.lab.library.create(archive))

    async def open(self, id_prefix: str | None) -> Seat:
        records = self.lab.library.open(id_prefix)
        if not records.length():
            records.touch()  # or the window that made it would discard it
        return await self._sit(records)

    async def _sit(self, records: StoredRecords) -> Seat:
        if (seat := self._seats.get(records.id)) is None:
            room = Room(records, self.lab.models)
            seat = Seat(records, room, self._name or own_name(room.reader.setup, self.lab.config.user.name))
            await room.__aenter__()
            self._seats[records.id] = seat
        previous, self._current = self._current, seat
        seat.room.attend(True)
        if previous and previous is not seat:
            previous.room.attend(False)
            departure = asyncio.create_task(self._leave_when_done(previous))
            self._departures.add(departure)
            departure.add_done_callback(self._departures.discard)
        return seat

    async def _leave_when_done(self, seat: Seat) -> None:
        """A conversation that the user has turned away from finishes its run first."""
        await seat.room.idle()
        if seat is not self._current and not seat.room.rounds.unsaved:
            await self._leave(seat)

    async def _leave(self, seat: Seat) -> None:
        if self._seats.pop(seat.records.id, None):
            await seat.room.__aexit__(None, None, None)
            with suppress(StoreError):
                self.lab.library.discard_if_untouched(seat.records)

    @property
    def working(self) -> bool:
        return any(seat.room.driving for seat in tuple(self._seats.values()))

    async def finish_work(self) -> None:
        """With nobody watching, let replies and runs reach their own ends."""
        for seat in self._seats.values():
            seat.room.attend(False)
        await asyncio.gather(*(seat.room.idle() for seat in self._seats.values()))

    async def pause_runs(self) -> list[str]:
        """Finish the replies in flight. Returns the conversations whose runs were cut short by this."""
        running = [
            seat
            for seat in self._seats.values()
            if seat.room.driving and (run := seat.room.activity.run) and run.state == "running"
        ]
        for seat in running:
            seat.room.send(Pause())
        await self.finish_work()
        return [seat.records.id for seat in running if seat.room.paused_on_request]

    def stop_work(self) -> None:
        for seat in self._seats.values():
            if seat.room.driving:
                seat.room.send(Stop())

    async def end(self) -> list[Message]:
        """Stop, save and close everything. Returns the replies that the store would not take."""
        seats = list(self._seats.values())
        await asyncio.gather(*map(self._leave, seats))
        await self.lab.models.close()
        return [writer.message for seat in seats for writer in seat.room.rounds.unsaved]
