"""Tools, summaries, games, whispers, narration, personas, absence, files and small windows, at random.

Every text carries a mark such as `m17z`. The test keeps its own account of who may hear each, and checks
three things of every reply: the preview is what was sent, nothing was heard by the wrong agent, and
nothing that the agent has heard is missing from both its request and its summary.
"""

import random
import re
from contextlib import AsyncExitStack, suppress
from itertools import count

import pytest

from chatlab_tui.app.open_conversation import OpenConversation
from chatlab_tui.core.commands import Ask, Start
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.game_types import GameProtocol, Phase
from chatlab_tui.core.messages import Presence
from chatlab_tui.core.preview import SUMMARY_TO_COME
from chatlab_tui.core.replies.call import Caller
from chatlab_tui.core.requests import Exchange, Profile
from chatlab_tui.core.tool_types import Tool, ToolCall, ToolSpec
from chatlab_tui.files.reading import from_text
from tests.support.games import sent
from tests.support.openings import archive
from tests.support.scripted import DONE, Scripted
from tests.support.table import Table

pytestmark = pytest.mark.slow

NAMES = ["Ann", "Bob", "Cy"]
MARK = re.compile(r"m\d+z")
PADDING = " and so on" * 70
BALLOT = Phase(name="ballot", together=True, to=(), answer={"vote": ("yes", "no")}, tally="vote")
HUDDLE = Phase(name="huddle", who=("Ann", "Bob"), to=("Ann", "Bob"))


def is_summary(request):
    return "You keep the record" in request.system


def name_of(request):
    return request.model.partition("/")[2]


class Agents(Scripted):
    """A summary holds exactly the marks that its model was sent."""

    def __init__(self, story):
        super().__init__(profile=Profile(priced=True, context_window=6000), cost=0)
        self.story = story

    def answer(self, request):
        if is_summary(request):
            return " ".join(dict.fromkeys(MARK.findall(sent(request)))) or "Nothing."
        if request.tools and not request.exchanges and self.story.dice.random() < 0.5:
            return [Exchange((ToolCall(id="1", name="look", arguments="{}"),), []), DONE]
        mark = self.story.new_mark(self.story.circle or {name_of(request)})
        return f"{mark}{PADDING}\nvote: yes"


class Story:
    def __init__(self, seed):
        self.dice = random.Random(seed)
        self.models = Agents(self)
        self.numbers = count()
        self.away = set()
        self.circle = None  # who hears the reply that is being written; None for its writer alone
        self.heard_by = {}  # by mark
        self.checked = 0
        self.summaries_previewed = 0

    @property
    def present(self):
        return [name for name in NAMES if name not in self.away]

    def new_mark(self, listeners):
        mark = f"m{next(self.numbers)}z"
        self.heard_by[mark] = set(listeners)
        return mark

    async def post(self):
        mark = self.new_mark(self.present)
        files = [from_text(mark, "note.txt")] if self.dice.random() < 0.1 else []
        self.table.me.post("Read this." if files else mark + PADDING, files=files)

    async def narrate(self):
        self.table.me.narrate(self.new_mark(self.present) + PADDING)

    async def take_persona(self):
        self.table.me.take_persona(self.dice.choice(["Mara", "Tom", "User"]), "A stranger. " * 20)

    async def whisper(self):
        name = self.dice.choice(self.present)
        audience = (self.table.id(name), self.table.me.id)
        self.table.me.post(self.new_mark([name]), audience=audience)
        await self.previewed(name, [name], Ask((self.table.id(name),), audience))

    async def talk(self):
        name = self.dice.choice(self.present)
        await self.previewed(name, self.present, Ask((self.table.id(name),)))

    async def come_and_go(self):
        name = self.dice.choice(NAMES)
        if self.dice.random() < 0.3:
            self.table.room.change_presence(Presence("private", (self.table.id(name),)))
            self.away = set(NAMES) - {name}
        elif self.away and self.dice.random() < 0.7:
            self.table.room.change_presence(Presence("back"))
            self.away = set()
        elif self.present != [name]:
            self.table.room.change_presence(Presence("away", (self.table.id(name),)))
            self.away.add(name)

    async def game(self):
        phase = self.dice.choice([BALLOT, HUDDLE])
        self.table.room.begin(GameProtocol(phases=(phase,)))
        for name in phase.who or self.present:
            await self.previewed(name, phase.to, Start(1), is_game=True)

    async def previewed(self, name, circle, command, is_game=False):
        self.circle = circle
        known = {mark for mark, listeners in self.heard_by.items() if name in listeners}
        preview = await self.table.room.next_request(self.table.id(name))
        before = len(self.models.requests)
        await self.table.do(command)
        request = next(r for r in self.models.requests[before:] if not is_summary(r))

        assert name_of(request) == name
        shown = sent(preview.request)
        if SUMMARY_TO_COME in shown:
            self.summaries_previewed += 1
            written = re.search(r"A summary of what came before: ([^)]*)", sent(request))[1]
            shown = shown.replace(SUMMARY_TO_COME, written)
        assert shown == self.without_unsummarised(sent(request), preview)
        assert (preview.request.tools, preview.request.settings) == (request.tools, request.settings)

        missing = known - set(MARK.findall(sent(request)))
        # A game's players are told only how earlier games ended.
        assert not missing - (self.game_marks() if is_game else set())

    def without_unsummarised(self, text, preview):
        """A summary may cover less than the preview supposed, and the rest is then sent as it was said."""
        replies = [message for message in self.table.reader.scan() if message.generation]
        real, supposed = replies[-1].generation.recipe.trim, preview.recipe.trim
        if SUMMARY_TO_COME not in sent(preview.request) or real.resume >= supposed.resume:
            return text
        shown = sent(preview.request).split("\n\n")
        return "\n\n".join(part for part in text.split("\n\n") if part in shown or "A summary of" in part)

    def game_marks(self):
        return {
            mark
            for message in self.table.reader.scan()
            if message.game
            for mark in MARK.findall(message.text)
        }

    def check_secrets(self):
        """Each agent writes its own summaries, so their requests count as its own."""
        for request in self.models.requests[self.checked :]:
            for mark in MARK.findall(sent(request)):
                assert name_of(request) in self.heard_by[mark]
        self.checked = len(self.models.requests)


async def find_tools(name, folder):
    async def look(arguments):
        return "Nothing there."

    return [Tool(ToolSpec(name="look", description="Looks around. " * 50), look, True)]


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(40 if metafunc.config.getoption("--long") else 4))


async def test_features_crossed_at_random(seed, library):
    story = Story(seed)
    agents = [{"name": name, "model": f"lab/{name}", "memory": "summary"} for name in NAMES]
    caller = Caller(story.models)
    caller.find_tools = find_tools
    async with AsyncExitStack() as stack:
        room = OpenConversation(library.create(archive(agents, [("User", "Begin.")])), caller, "User")
        story.table = Table(await stack.enter_async_context(room), story.models)
        room.editor.change_speaker(story.table.id(NAMES[seed % 3]), tools=["files"])
        moves = [story.talk] * 6 + [story.post, story.post, story.whisper, story.come_and_go, story.game]
        moves += [story.narrate, story.take_persona]
        for move in story.dice.choices(moves, k=140):
            with suppress(InputError):  # such as a game whose player is away
                await move()
            story.check_secrets()

    requests = story.models.requests
    assert story.summaries_previewed and any(request.exchanges for request in requests)
    assert len({name_of(request) for request in requests if is_summary(request)}) > 1
