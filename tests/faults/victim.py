"""Posts, edits and streams until it is killed, printing each thing once chatlab has acknowledged it."""

import asyncio
import json
import os
import sys
import time

from chatlab_tui.app.lab import Lab
from chatlab_tui.core.commands import Ask
from chatlab_tui.core.events import MessageChanged
from chatlab_tui.core.requests import Delta
from tests.support.scripted import DONE, Scripted
from tests.support.table import opened


def report(*fields):
    os.write(1, json.dumps([*fields, time.monotonic()]).encode() + b"\n")


class Talker(Scripted):
    async def stream(self, request):
        for number in range(int(sys.argv[1])):
            await asyncio.sleep(0.01)
            report("token", self.row, number)
            yield Delta(f"w{number} ")
        yield DONE


async def main():
    models = Talker()

    def listen(event):
        if isinstance(event, MessageChanged) and event.message.generation:
            models.row = event.message.id
            if event.message.status == "complete":
                report("kept", event.message.id, event.message.text)

    async with opened(Lab().library.open(), models) as room:
        editor = room.editor
        room.listen(listen)
        report("ready", 0, 0)
        while True:
            message = editor.post("posted")
            report("kept", message.id, "posted")
            editor.edit(message.id, "posted and edited")
            report("kept", message.id, "posted and edited")
            room.send(Ask((room.reader.setup.agents[0].id,)))
            await room.idle()


asyncio.run(main())
