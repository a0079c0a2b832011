"""A game goes on whatever lies between its messages, however long it is, and however it is reworded."""

import pytest

from chatlab_tui.core.commands import Start
from chatlab_tui.core.games import position
from tests.support.games import Players, any_legal_answer, cast, replies, rulings

pytestmark = pytest.mark.slow

PAIR = cast("Ann", "Bob")
MOVE = {"name": "move", "together": True, "answer": {"move": ["J", "F"]}, "tally": "move"}


async def test_a_game_goes_on_after_any_number_of_notes(sit):
    table = await sit(models=Players(any_legal_answer), agents=PAIR, phases=[MOVE], run={"rounds": 2})
    await table.do(Start(2))
    for _ in range(450):
        table.me.post("A note.", audience=())
    assert (await table.room.run()).reason == "done"
    assert [reply.game.round for reply in replies(table)] == [1, 1, 2, 2]


async def test_the_referees_work_grows_in_step_with_the_game(sit, monkeypatch):
    read = []
    record_of = position.record_of

    def counting(*arguments, **more):
        record = record_of(*arguments, **more)
        read.append(len(record))
        return record

    monkeypatch.setattr(position, "record_of", counting)
    entries = []
    for rounds in (50, 200):
        read.clear()
        table = await sit(
            models=Players(any_legal_answer), agents=PAIR, phases=[MOVE], run={"rounds": rounds}
        )
        assert (await table.room.run()).run.done == 2 * rounds
        entries.append(sum(read))
    assert entries[1] < 5 * entries[0]  # replaying it all at each step would make that 16


async def test_a_long_game_follows_an_edit_made_while_it_waits(sit):
    payoffs = {"J J": [1, 1], "J F": [0, 5], "F J": [5, 0], "F F": [0, 0]}
    phase = MOVE | {"payoffs": payoffs}
    edits = []

    def play(name, prompt, request):
        if len(replies(table)) == 80 and not edits:
            edits.append(table.me.edit(replies(table)[-4].id, "move: F"))
        return "move: J"

    table = await sit(models=Players(play), agents=PAIR, phases=[phase], run={"rounds": 45})
    assert (await table.room.run()).outcome.scores == {"Ann": 49, "Bob": 44}


def worded(greeting, prompt, field="bid"):
    async def auction(game):
        game.announce(greeting)
        for _ in range(2):
            await game.ask(game.players, prompt, answer={field: "number"})

    return {"auction": auction}


@pytest.mark.parametrize(("field", "reason"), [("bid", "done"), ("price", "error")])
async def test_a_reworded_referee_goes_on_but_not_one_that_asks_for_other_fields(sit, library, field, reason):
    models = Players(any_legal_answer)
    first = await sit(models=models, agents=PAIR, run={"referee": "auction"}, functions=worded("Hi.", "Bid."))
    await first.do(Start(1))
    functions = worded("Welcome.", "Name your bid.", field)
    table = await sit(models=models, store=library.open(first.room.id), functions=functions)
    assert (await table.room.run()).reason == reason
    assert len(models.requests) == (4 if reason == "done" else 1) and rulings(table)[0] == "Hi."
