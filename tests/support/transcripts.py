"""A transcript alone in a small app."""

from contextlib import asynccontextmanager

from textual.app import App
from textual.widgets import Input

from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.events import MessageChanged
from chatlab_tui.core.messages import Message
from chatlab_tui.ui.theme import use_themes
from chatlab_tui.ui.transcript import FixedSource, Transcript

ANN = Speaker(id="a", name="Ann", color="blue")
SETUP = Setup(speakers=(ANN, Speaker(id="b", name="[/Bob]", color="orange")))


def message(number, text=None, **fields):
    text = f"text {number}" if text is None else text
    return Message(
        **{"id": number, "parent": number - 1, "speaker": "a", "text": text, "created": 0} | fields
    )


def many(count):
    return [message(number) for number in range(1, count + 1)]


def numbered(count):
    return "\n".join(f"line {number}" for number in range(count))


class Source(FixedSource):
    read = 0
    siblings = ()

    def before(self, message_id, limit):
        self.read += limit
        return super().before(message_id, limit)

    def after(self, message_id, limit):
        self.read += limit
        return super().after(message_id, limit)

    def alternatives(self, message):
        return list(self.siblings) if message.id in self.siblings else [message.id]


class TranscriptApp(App):
    CSS = "Input { height: 1; border: none; &:focus { border: none; } }"
    AUTO_FOCUS = "Input"

    def __init__(self, messages):
        super().__init__()
        self.source = Source(SETUP, messages)
        self.transcript = Transcript(self.source)
        use_themes(self, "dark")
        self.theme = "dark"

    def compose(self):
        yield self.transcript
        yield Input()

    def put(self, changed):
        self.source.put(changed)
        self.transcript.apply(MessageChanged(changed, on_path=True))

    def strips(self):
        return self.transcript.render_lines(self.transcript.size.region)

    def rows(self):
        return [strip.text.rstrip() for strip in self.strips()]

    def style_of(self, text):
        return next(segment.style for strip in self.strips() for segment in strip if text in segment.text)


@asynccontextmanager
async def transcript_app(messages, size=(60, 13), focused=False):
    app = TranscriptApp(messages)
    async with app.run_test(size=size) as pilot:
        if focused:
            app.transcript.focus()
        await pilot.pause()
        yield app, app.transcript, pilot
