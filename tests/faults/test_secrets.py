"""Whatever is done to a conversation, a secret reaches only those whom it was meant for."""

import json
import random
import re
from contextlib import suppress
from itertools import filterfalse

import pytest

from chatlab_tui.config.config import Config
from chatlab_tui.config.opening import opening_of
from chatlab_tui.config.scenarios import load_scenario
from chatlab_tui.core.commands import Ask, Regenerate, Start, WhatIf
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.game_types import GameProtocol, Phase
from chatlab_tui.core.history.store import Draft
from chatlab_tui.core.requests import Delta, Exchange
from chatlab_tui.core.tool_types import ToolCall
from chatlab_tui.files.reading import from_text
from chatlab_tui.formats.export import export_archive, exported
from chatlab_tui.formats.importing.detect import ImportFile
from tests.support.games import sent
from tests.support.reasoning import MARKED
from tests.support.scripted import DONE, Scripted

CONFIG = Config(default_model="ollama/m")
SECRET = re.compile(r"(?:whisper|thought|ballot)\d+z")


def is_summary(request):
    return "You keep the record" in request.system


class Gossips(Scripted):
    """Each agent's prompt names it for good, whatever it is called. Every reply has reasoning."""

    def __init__(self, dice, with_calls, long_winded):
        super().__init__()
        self.dice, self.with_calls, self.long_winded = dice, with_calls, long_winded
        self.voting, self.meant_for = False, {}

    def answer(self, request):
        number = len(self.requests)
        if is_summary(request):  # which passes on all that it should not have been told
            return (
                " ".join(dict.fromkeys(re.findall(r"(?:whisper|thought|ballot|doomed)\d+z", sent(request))))
                or "No."
            )
        if self.voting:
            self.meant_for[secret := f"ballot{number}z"] = set(re.findall(r"soul\d+z", request.system))
            return f"I think {secret}.\nvote: yes"
        if self.with_calls and request.cache_key and not request.exchanges:  # a moderator has no cache key
            call = ToolCall(id="1", name=f"thought{number}z", arguments=f'{{"a": "thought{number}z"}}')
            return [f"First, thought{number}z.", Exchange((call,), []), DONE]
        reply = self.dice.choice(MARKED).replace("40", f"thought{number}z").replace("90", f"said{number}z")
        return [Delta(reasoning=f"thought{number}z"), reply + " word" * 60 * self.long_winded, DONE]


class Game:
    def __init__(self, seed, sit, library, folder):
        self.dice, self.sit, self.library, self.folder = random.Random(seed), sit, library, folder
        self.models, self.numbers = Gossips(self.dice, seed % 3 == 1, seed % 4 > 1), iter(range(10**6))
        self.with_files = seed % 2 == 0
        self.meant_for, self.purged, self.checked, self.heard = self.models.meant_for, 0, 0, 0

    def files(self, word):
        return [from_text(f"A {word} file", f"{word}.txt")] * self.with_files

    def soul(self):
        return f"soul{next(self.numbers)}z"

    @property
    def agent(self):
        return self.dice.choice(self.table.reader.setup.agents)

    @property
    def message(self):
        return self.dice.choice(self.table.reader.tree())

    async def whisper(self):
        secret, listeners = f"whisper{next(self.numbers)}z", dict.fromkeys((self.agent.id, self.agent.id))
        self.meant_for[secret] = {self.table.reader.setup.speaker(agent).system for agent in listeners}
        audience, files = (*listeners, self.table.me.id), self.files(secret)
        self.table.me.post("" if files else secret, audience=audience, files=files)
        await self.table.do(Ask(tuple(listeners), audience))

    async def talk(self):
        self.table.me.change_rules(order=self.dice.choice(["random", "parallel", "moderator"]))
        await self.table.do(Start(3))

    async def secret_ballot(self):
        phase = Phase(name="ballot", together=True, to=(), answer={"vote": ("yes", "no")}, tally="vote")
        self.table.room.begin(GameProtocol(phases=(phase,)))
        self.models.voting = True
        await self.table.do(Start())

        self.models.voting = False

    async def regenerate(self):
        await self.table.do(Regenerate(self.message.id, self.table.me.id, self.agent.id))

    async def what_if(self):
        await self.table.do(WhatIf(message=self.message.id, turns=2, times=2, text=None))

    async def tinker(self):
        me, message, agent = self.table.me, self.message, self.agent
        self.dice.choice(
            [
                lambda: me.edit(message.id, f"{message.text} again"),
                lambda: me.edit_into_branch(message.id, f"{message.text} instead"),
                lambda: me.toggle(message.id, self.dice.choice(["hidden", "pinned"])),
                lambda: me.delete(message.id),
                lambda: me.jump(message.id),
                lambda: me.change_speaker(agent.id, view=self.dice.choice(["group", "direct", "script"])),
                me.undo,
                me.redo,
            ]
        )()

    async def replace_agent(self):
        self.table.me.change_speaker((old := self.agent).id, removed=True)
        self.table.me.add_agent(old.name, model=old.model, system=self.soul())

    async def purge(self):
        """In a conversation that has no copy, as an export makes."""
        word, me = f"doomed{next(self.numbers)}z", self.table.me
        message = me.post(f"Some {word} words", files=self.files(word))
        me.edit(message.id, f"Other {word} words")
        self.table.room.drafts.save(Draft(editing=message.id, edit=f"Unsaved {word}"))
        for _ in range(4 if self.models.long_winded else 1):  # long enough for a summary to take it in
            await self.talk()
        assert me.purge(message.id)
        for file in self.folder.glob("chatlab.db*"):
            assert file.is_dir() or word[2:].encode() not in file.read_bytes()
        self.purged += 1

    async def export_and_import(self):
        form, old = self.dice.choice(["json", "jsonl", "scenario"]), self.table.reader.setup
        path = self.folder / "shared"
        path.write_text(
            exported(self.library.archive(self.library.open(self.table.room.id)), "c", form, CONFIG)
        )
        (archive,) = (
            [opening_of(load_scenario(path), CONFIG)] if form == "scenario" else ImportFile(path, CONFIG)
        )
        self.table = await self.sit(store=self.library.create(archive), models=self.models)
        for agent in self.table.reader.setup.agents if form == "jsonl" else ():  # which holds no prompts
            known = next(
                (old.speaker(s) for s, name in old.distinct_names.items() if name == agent.name), None
            )
            with (conversation := self.table.room._conversation).writing():  # where undo cannot reach
                conversation.change("speaker", agent.id, system=known.system if known else self.soul())

    def check_what_is_shared(self):
        archive = self.library.archive(self.library.open(self.table.room.id))
        for form in ("md", "html", "story"):
            assert not re.search(r"(whisper|ballot)\d+z", export_archive(archive, "c", form, CONFIG).text)

    def check(self):
        for request in filterfalse(is_summary, self.models.requests[self.checked :]):
            for secret in SECRET.findall(
                json.dumps([request.system, *(m.content for m in request.messages)])
            ):
                assert any(soul and soul in request.system for soul in self.meant_for.get(secret, ())), secret
                self.heard += 1
        self.checked = len(self.models.requests)


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        # The last of the quick ones leaves a purged word in the spare room of a page.
        metafunc.parametrize("seed", range(60) if metafunc.config.getoption("--long") else [*range(6), 57])


@pytest.mark.slow
async def test_under_random_operations(seed, sit, library, tmp_path):
    game = Game(seed, sit, library, tmp_path)
    cast = [{"name": name, "system": game.soul()} for name in ("Ann", "Bob", "Cy")]
    if remembers := game.models.long_winded:
        cast = [agent | {"memory": "summary", "context_tokens": 1500} for agent in cast]
    game.table = await sit(models=game.models, agents=cast, messages=[("User", "Begin.")])
    moves = [game.whisper, game.talk, game.tinker] * 3
    moves += [game.regenerate, game.what_if, game.replace_agent, game.purge, game.export_and_import]
    moves += [game.secret_ballot] * remembers
    start = [game.whisper, *[game.secret_ballot, game.purge, game.purge] * remembers]
    for move in [*start, *game.dice.choices(moves, k=70), game.purge]:
        with suppress(InputError, IndexError):  # a move that cannot be made just now
            await move()
        game.check()
    game.check_what_is_shared()
    assert game.heard and game.checked > 30
    assert any(map(is_summary, game.models.requests)) == remembers
    assert any(secret.startswith("ballot") for secret in game.meant_for) == remembers
    assert any(request.exchanges for request in game.models.requests) == game.models.with_calls


@pytest.mark.parametrize("form", ["jsonl", "scenario"])
async def test_a_newcomer_does_not_inherit_a_namesakes_whispers(sit, library, tmp_path, form):
    table = await sit()
    for _ in range(2):
        table.me.post("Psst", audience=(table.id("Ann"), table.me.id))
        table.me.change_speaker(table.id("Ann"), removed=True)
        table.me.add_agent("Ann", model="ollama/m")
    await table.ask("Ann")
    (path := tmp_path / "shared").write_text(exported(library.archive(library.open()), "c", form, CONFIG))
    (archive,) = [opening_of(load_scenario(path), CONFIG)] if form == "scenario" else ImportFile(path, CONFIG)
    again = await sit(store=library.create(archive))
    await again.ask("Ann")
    assert "Psst" not in str(again.sent) and again.lines[0] == ("User", "Psst")
