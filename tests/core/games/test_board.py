"""A game's board, and who is still in."""

import pytest
from msgspec.structs import replace

from chatlab_tui.core.games.board import board_of
from chatlab_tui.core.games.record import last_record
from chatlab_tui.core.games.standing import eliminated
from tests.core.games.test_known_protocols import roles_of, villager
from tests.support.games import Players, any_legal_answer, bundled_opening, cast, replies, rulings, scripts


def names_out(table):
    start = last_record(table.reader.path())[0].message.id
    return [table.reader.setup.speaker(player).name for player in eliminated(table.reader.path(), start)]


def scores(table):
    return {each.agent.name: each.score for each in board_of(table.reader).standings}


@pytest.fixture
async def village(sit, library):
    """Werewolf, stopped during the second day."""
    store = library.create(bundled_opening("werewolf", seed=3))
    table = await sit(models=Players(villager), store=store)
    await table.room.run(26)
    table.store = store
    return table


async def test_the_board_says_who_is_out_as_the_referee_did_also_where_format_2_did_not_record_it(village):
    told = [text.split()[0] for text in rulings(village) if "Still in" in text]
    assert told and names_out(village) == told
    board = board_of(village.reader)
    assert {each.agent.name for each in board.standings if each.is_out} == set(told)
    assert board.status == "werewolf · vote · round 2"

    with village.store.transaction():
        for message in village.store.all_messages():
            village.store.update(replace(message, game=replace(message.game, out=None)))
    assert names_out(village) == told and board_of(village.reader) == board


async def test_each_seat_sees_its_own_role_and_only_the_moves_that_it_may_know(village):
    roles = roles_of(village)
    for name, role in roles.items():
        village.me.take_seat(village.id(name))
        board = board_of(village.reader)
        assert board.secrets[0].startswith(f"Your secret role is {role}.")
        assert len(board.secrets) == 1 or role == "seer"
        by_night = {who for moves in board.history if moves.phase == "night" for who, _ in moves.answers}
        assert by_night == {who for who in roles if roles[who] == role != "villager"}
        (vote,) = [moves for moves in board.history if moves.phase == "vote"]
        assert len(vote.answers) == sum(vote.tally.totals.values()) >= 7


async def test_blind_moves_come_onto_the_board_only_when_all_are_in(sit):
    payoffs = {"J J": [1, 1], "J F": [0, 5], "F J": [5, 0], "F F": [0, 0]}
    phases = [{"name": "move", "together": True, "answer": {"move": ["J", "F"]}, "payoffs": payoffs}]
    models = scripts(Bob=["move: F", "move: J"])
    table = await sit(models=models, agents=cast("Ann", "Bob"), phases=phases, run={"rounds": 2})
    table.me.take_seat(table.id("Ann"))
    table.room.set_human_present(False)
    await table.room.run()
    assert len(models.requests) == 1 and board_of(table.reader).history == []

    table.room.answer("move: J", table.id("Ann"))
    await table.room.idle()
    assert [moves.answers for moves in board_of(table.reader).history] == [[("Ann", "J"), ("Bob", "F")]]
    assert list(scores(table).items()) == [("Bob", 5), ("Ann", 0)]


async def test_a_secret_elimination_or_score_stays_off_a_players_board(sit):
    async def poison(game):
        game.eliminate("Cyd")
        game.score("Bob", 3)
        await game.ask("Ann", "Sleep.", to="Ann")
        game.announce("Cyd is dead.")
        await game.ask("Ann", "Wake.")

    agents = cast("Ann", "Bob", "Cyd")
    table = await sit(agents=agents, run={"referee": "poison"}, functions={"poison": poison})
    table.me.take_seat(table.id("Ann"))
    table.room.set_human_present(False)
    await table.room.run()
    assert names_out(table) == []
    table.room.answer("Zzz.", table.id("Ann"))
    await table.room.idle()
    assert names_out(table) == ["Cyd"] and scores(table)["Bob"] is None
    table.reader.revealed = True
    assert scores(table)["Bob"] == 3


async def test_an_edited_answer_changes_who_is_out_though_the_referee_says_the_same(sit):
    async def quiet(game):
        answers = await game.ask("Ann", "Who?", answer={"target": "player"})
        game.eliminate(answers["Ann"]["target"])
        game.announce("Someone is gone.")

    models = scripts(Ann=["target: Bob"])
    agents = cast("Ann", "Bob", "Cyd")
    table = await sit(models=models, agents=agents, run={"referee": "quiet"}, functions={"quiet": quiet})
    await table.room.run()
    table.me.edit(replies(table)[0].id, "target: Cyd")
    assert names_out(table) == ["Cyd"]


async def test_the_board_does_not_unmask_an_anonymous_ranking(sit):
    phases = [
        {"name": "answer", "together": True},
        {"name": "review", "together": True, "anonymous": True, "answer": {"ranking": "ranking"}},
        {"name": "last", "who": ["Ann"]},
    ]
    table = await sit(models=Players(any_legal_answer), agents=cast("Ann", "Bob", "Cyd"), phases=phases)
    await table.room.run(6)
    table.me.take_seat(table.id("Ann"))
    assert {words for _, words in board_of(table.reader).history[0].answers} == {"answered"}
