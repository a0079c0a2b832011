"""Several people in one conversation: who is there, their talk, their edits, and a player who leaves."""

import asyncio

import pytest

from chatlab_tui.core.ownership import POLL_SECONDS
from tests.support.games import Players, any_legal_answer, cast, sent
from tests.support.openings import archive
from tests.support.scripted import Scripted
from tests.support.ui import window
from tests.support.waiting import until

pytestmark = pytest.mark.slow
MOVES = [{"name": "move", "answer": {"move": ["J", "F"]}}]


def game(wait):
    return archive(cast("Ann", "Bob", "Cyd"), phases=MOVES, run={"rounds": 3, "seat_wait_seconds": wait})


def player(what, name, **more):
    return window(what, models=Players(any_legal_answer), name=name, **more)


async def several_looks():
    await asyncio.sleep(5 * POLL_SECONDS)


async def test_people_see_who_is_there_and_who_changed_a_message():
    async with window(models=Scripted("Tea.")) as first:
        await first.say("What?")
        await first.settled()
        await first.say("/people")
        await first.shows("Nobody else has this open")
        async with window(first.reader.id, models=Scripted(), name="Maria", size=(130, 24)) as maria:
            await first.shows("· with Maria", "Maria is here.")
            await maria.shows("· with User", "ALSO HERE")
            editor = maria.chat.conversation.editor
            reply = first.last.id
            await maria.chat.call(editor.edit, reply, "Coffee.")
            await first.shows("edited by Maria", "Maria edited Ann's message.")

            await first.chat.call(first.chat.conversation.editor.edit, reply, "Milk.")
            await maria.shows("edited by User")
            await first.chat.call(first.chat.conversation.editor.undo)
            await maria.shows("Coffee.", "edited by Maria")

            await maria.chat.call(editor.delete, reply - 1)
            await first.shows("Maria deleted your message.")
        await first.shows("Maria has left.")
        assert "with Maria" not in first.text


async def test_in_a_game_people_talk_unheard_by_agents_while_notes_stay_private():
    async with player(game(30), "Bob") as bob, player(bob.reader.id, "Cyd") as cyd:
        await bob.press("ctrl+r")
        await bob.shows("Your turn")
        await cyd.say("/note I distrust him.")
        await cyd.say("/people Hurry up.")
        await bob.shows("people only", "Hurry up.")
        assert "distrust" not in bob.text
        await bob.say("J")
        await cyd.shows("Your turn")
        await cyd.say("J")
        await until(lambda: len(bob.lab.models.requests) == 2)
        assert "Hurry" not in sent(bob.lab.models.requests[-1])


@pytest.mark.parametrize("leaver_runs_it", [True, False])
async def test_a_model_takes_over_from_a_player_who_leaves_until_they_come_back(leaver_runs_it):
    async with player(game(300), "Cyd") as cyd:
        async with player(cyd.reader.id, "Bob") as bob:
            await cyd.shows("with Bob")
            await (bob if leaver_runs_it else cyd).press("ctrl+r")
            await bob.shows("Your turn")
            await until(lambda: cyd.chat.conversation.activity.busy)
            await several_looks()
        await cyd.shows("Bob left: model in")
        assert not cyd.lab.models.to("Bob")

        await cyd.say("/rules seat_wait_seconds 0")
        await cyd.shows("Your turn")
        assert len(cyd.lab.models.to("Bob")) == 1 and cyd.reader.restricted

        async with player(cyd.reader.id, "Bob") as bob:
            await bob.shows("playing Bob", "The seat is yours again.")
            await cyd.say("J")
            await bob.shows("Your turn")
            assert len(cyd.lab.models.to("Bob")) == 1


async def test_a_game_that_was_paused_stays_paused_when_a_player_leaves():
    async with player(game(0), "Cyd") as cyd:
        async with player(cyd.reader.id, "Bob") as bob:
            await cyd.press("ctrl+r")
            await bob.shows("Your turn")
            await cyd.press("ctrl+r")
            await cyd.shows("paused")
        await cyd.shows("Bob's model plays")
        await several_looks()
        assert not cyd.lab.models.to("Bob")


async def test_a_lone_player_who_quits_keeps_the_seat_until_someone_runs_the_game():
    async with player(game(0), "Bob") as bob:
        await bob.press("ctrl+r")
        await bob.shows("Your turn")
    async with player(bob.reader.id, "") as watcher:
        await several_looks()
        assert watcher.reader.setup.named("Bob").waits_for_person and not watcher.lab.models.requests
        await watcher.press("ctrl+r")
        await watcher.shows("The game is over.")


async def test_the_board_is_in_the_side_panel_and_on_a_key_and_follows_the_game():
    async with player(game(30), "Bob", size=(130, 30)) as bob:
        await bob.press("f9")
        await bob.shows("no board")
        await bob.press("ctrl+r")
        await bob.shows("Your turn", "PLAYERS", "ROUND 1 · MOVE", "Ann → F")
        await bob.press("f9")
        await bob.shows("Board: move · round 1/3", "Ann → F")
        conversation = bob.chat.conversation
        await bob.chat.call(conversation.answer, "J", bob.reader.seat.id)
        await bob.shows("Board: move · round 2/3", "Bob → J")
