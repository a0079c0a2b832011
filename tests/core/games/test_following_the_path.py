"""A game is an ordinary conversation: its state follows every change, and survives every interruption."""

import asyncio
import json
import time
import tomllib
from contextlib import suppress

import pytest

from chatlab_tui.config.config import Config
from chatlab_tui.config.opening import opening_of
from chatlab_tui.config.protocols import bundled_protocol
from chatlab_tui.config.scenarios import parse_scenario
from chatlab_tui.core.commands import Regenerate, Start, Stop, WhatIf
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.events import Explored, Notice
from chatlab_tui.core.games.record import last_outcome
from chatlab_tui.core.games.rulings import BRANCHED
from chatlab_tui.core.requests import Finish
from chatlab_tui.formats.export import exported
from chatlab_tui.formats.importing.detect import ImportFile
from tests.support.games import Players, cast, prompt_of, replies, rulings, scripts, sent
from tests.support.openings import LAB
from tests.support.waiting import until

MOVE = {
    "name": "move",
    "together": True,
    "prompt": "Choose.",
    "answer": {"move": ["J", "F"]},
    "payoffs": {"J J": [8, 8], "J F": [0, 10], "F J": [10, 0], "F F": [5, 5]},
}


async def dilemma(sit, play=lambda *_: "move: J", rounds=3, **more):
    return await sit(
        models=Players(play, **more), agents=cast("Ann", "Bob"), phases=[MOVE], run={"rounds": rounds}
    )


def scores(table):
    return last_outcome(table.reader.path()).scores


async def test_an_edited_move_changes_the_score_in_a_new_branch_and_one_undo_takes_it_all_back(sit):
    table = await dilemma(sit)
    await table.room.run()
    before = table.lines
    table.me.edit(replies(table)[3].id, "move: F")
    assert scores(table) == {"Ann": 8, "Bob": 18} and len(table.models.requests) == 6
    assert [notice.text for notice in table.heard(Notice)] == [BRANCHED]
    assert (await table.room.run()).outcome.scores == {"Ann": 16, "Bob": 26} and len(
        table.models.requests
    ) == 8
    after = table.lines
    table.me.undo()
    assert table.lines == before
    table.me.redo()
    assert table.lines == after


async def test_an_edit_that_leaves_the_answer_leaves_the_game(sit):
    table = await dilemma(sit)
    await table.room.run()
    head = table.reader.head()
    table.me.edit(replies(table)[0].id, "Let us be friends.\nmove: J")
    table.me.edit(replies(table)[0].parent, "Choose well.")
    assert (await table.room.run()).reason == "done"
    assert (table.reader.head(), table.heard(Notice), len(table.models.requests)) == (head, [], 6)


async def test_an_answer_edited_into_nonsense_is_missing_and_a_deleted_one_is_asked_for_again(sit):
    table = await dilemma(sit, rounds=1)
    await table.room.run()
    table.me.edit(replies(table)[0].id, "Either.")
    assert "no readable answer came from Ann" in rulings(table)[0] and scores(table) == {}
    table.me.delete(replies(table)[0].id)
    assert (await table.room.run()).outcome.scores == {"Ann": 8, "Bob": 8}
    assert len(table.models.to("Bob")) == 1 and "move: J" not in sent(table.models.to("Ann")[1])


async def test_a_move_that_is_written_again_stays_blind_and_is_scored(sit):
    table = await dilemma(sit, rounds=1)
    await table.room.run()
    table.models.play = lambda *_: "move: F"
    await table.do(Regenerate(replies(table)[1].id, table.me.id))
    assert scores(table) == {"Ann": 0, "Bob": 10} and table.models.requests[2] == table.models.requests[1]


async def test_a_what_if_plays_on_from_round_two_and_leaves_the_transcript(sit):
    table = await dilemma(sit)
    await table.room.run()
    before = table.lines
    await table.do(WhatIf(message=replies(table)[3].id, turns=2, times=2, text="move: F"))
    assert table.lines == before
    for column in table.heard(Explored)[-1].columns:
        assert table.reader.message(column[-1]).game.scores == {"Ann": 16, "Bob": 26}


async def test_a_run_that_is_stopped_in_mid_phase_repeats_no_finished_request(sit, library):
    gate = asyncio.Event()
    table = await dilemma(sit, lambda name, *_: ["move: ", gate] if name == "Bob" else "move: F", rounds=1)
    table.room.send(Start())
    await until(lambda: [reply.status for reply in replies(table)] == ["complete", "streaming"])
    await table.do(Stop())
    later = await sit(models=Players(lambda *_: "move: J"), store=library.open(table.room.id))
    assert (await later.room.run()).outcome.scores == {"Ann": 10, "Bob": 0}
    assert later.models.requests == table.models.to("Bob")


async def test_a_failure_pauses_the_game_and_a_refusal_is_a_missing_answer(sit):
    table = await dilemma(
        sit, lambda name, *_: ProviderError("auth", "no.") if name == "Bob" else "move: J", rounds=1
    )
    stop = await table.room.run()
    assert (stop.reason, stop.detail, stop.run.state) == ("error", "Bob: no.", "paused")
    table.models.play = lambda *_: [Finish("refused", "safety")]
    assert (await table.room.run()).reason == "done" and len(table.models.requests) == 3
    assert "no readable answer came from Bob" in rulings(table)[0]


async def test_turns_cap_a_game_only_when_given_and_money_always_does(sit):
    table = await dilemma(sit, rounds=8)
    assert ((stop := await table.room.run(3)).reason, stop.outcome.scores) == ("turns", {"Ann": 8, "Bob": 8})
    table.me.change_rules(max_cost=0.002)
    assert (await table.room.run()).reason == "cost" and len(table.models.requests) == 5
    table.me.change_rules(max_cost=None)
    assert (await table.room.run()).outcome.scores == {"Ann": 64, "Bob": 64}


async def test_a_second_try_is_under_a_schema_and_is_stored_as_lines(sit):
    table = await dilemma(
        sit, lambda name, prompt, request: '{"move": "F"}' if request.schema else "J, or F?", rounds=1
    )
    assert (await table.room.run()).outcome.scores == {"Ann": 5, "Bob": 5}
    assert [reply.text for reply in replies(table)] == ["J, or F?"] * 2 + ["move: F"] * 2
    again = table.models.to("Ann")[1]
    assert again.schema["properties"] == {"move": {"type": "string", "enum": ["J", "F"]}}
    assert [turn.role for turn in again.messages] == ["user", "assistant", "user"] and "[Bob]" not in sent(
        again
    )


async def test_a_server_that_refuses_the_schema_is_asked_in_words(sit):
    def play(name, prompt, request):
        return (
            ProviderError("request", "no.")
            if request.schema
            else "move: F"
            if "not be read" in prompt
            else "Hm."
        )

    table = await dilemma(sit, play, rounds=1)
    assert (await table.room.run()).outcome.scores == {"Ann": 5, "Bob": 5}


async def test_an_answer_that_was_cut_short_has_no_value(sit):
    phases = [{"name": "bid", "answer": {"price": "number"}, "tally": "price"}]
    models = scripts(Ann=[["price: 4", Finish("truncated", "length")], "price: 47"])
    table = await sit(models=models, agents=cast("Ann"), phases=phases)
    assert (await table.room.run()).outcome.results["bid"].winner == 47


async def test_until_ends_a_phase_at_once_and_prompts_reach_only_speakers(sit):
    phases = [
        {"name": "plot", "who": ["spy"], "to": ["spy"], "prompt": "Whisper."},
        {"name": "offer", "prompt": "Well?", "answer": {"accept": ["yes", "no"]}, "until": {"accept": "yes"}},
    ]
    models = scripts(Ann=["Psst.", "accept: no"], Bob=["accept: Yes"], Cyd=["Hush."])
    table = await sit(
        models=models,
        agents=cast("Ann", "Bob", "Cyd", Ann="spy", Cyd="spy"),
        phases=phases,
        run={"rounds": 5},
    )
    assert (await table.room.run()).detail == 'The game is over: Bob answered "accept: yes".'
    assert "Psst." in sent(models.to("Cyd")[0]) and "[Ann]: accept: no" in (
        heard := sent(models.to("Bob")[0])
    )
    assert not any(secret in heard for secret in ("Whisper.", "Psst.", "Hush.")) and heard.endswith(
        "yes, no."
    )


async def test_the_prompt_outlives_trimming(sit):
    agents = [agent | {"context_tokens": 600} for agent in cast("Ann", "Bob", "Cyd")]
    models = Players(lambda *_: "word " * 250)
    table = await sit(
        models=models, agents=agents, phases=[{"name": "a", "prompt": "Speak up."}], run={"rounds": 2}
    )
    await table.room.run()
    assert replies(table)[-1].generation.recipe.trim.resume > replies(table)[-1].game.prompt
    assert all(prompt_of(request) == "Speak up." for request in models.requests)


async def raising(game):
    await game.ask("Ann", "Speak.")
    game.announce("Never written.")
    return {}["winner"]


async def endless(game):
    while True:
        with suppress(Exception):
            game.announce("Again.")


async def sleeping(game):
    await asyncio.sleep(0)


async def unseeded(game):
    await game.ask("Ann", f"Speak at {time.perf_counter_ns()}.")


async def misnaming(game):
    await game.ask("Anne", "Speak.")


@pytest.mark.parametrize(
    ("referee", "said", "replied"),
    [
        (
            raising,
            f"raised KeyError (test_following_the_path.py, line {raising.__code__.co_firstlineno + 3})",
            1,
        ),
        (endless, "did not end within 5,000", 0),
        (sleeping, "awaits something other than game.ask", 0),
        (unseeded, "departs from its stored run", 0),
        (misnaming, 'nobody is called "Anne". Did you mean "Ann"?', 0),
    ],
)
async def test_a_faulty_referee_ends_the_run_and_loses_nothing(sit, referee, said, replied):
    table = await sit(
        models=Players(lambda *_: "Hello."),
        agents=cast("Ann"),
        run={"referee": "r"},
        functions={"r": referee},
    )
    stop = await table.room.run()
    assert stop.reason == "error" and stop.detail.startswith('The referee "r" ') and said in stop.detail
    assert [reply.text for reply in replies(table)] == ["Hello."] * replied and not rulings(table)


async def test_a_game_survives_export_and_import_in_mid_phase(sit, library, tmp_path):
    table = await dilemma(sit)
    await table.room.run(3)
    archive, config = library.archive(library.open(table.room.id)), Config(providers={"lab": LAB})
    (tmp_path / "game.json").write_text(exported(archive, "id", "json", config))
    (again,) = ImportFile(tmp_path / "game.json", config)
    copy = await sit(models=Players(lambda *_: "move: F"), store=library.create(again))
    assert (await copy.room.run()).outcome.scores == {"Ann": 13, "Bob": 23}

    lines = [json.loads(line) for line in exported(archive, "id", "jsonl", config).splitlines()]
    assert [(line["round"], line["answer"]) for line in lines if line["phase"]] == [
        (n, {"move": "J"}) for n in (1, 1, 2)
    ]
    assert (
        "| Ann | J | 8 | 8 |" in (text := exported(archive, "id", "md", config))
        and "move · round 2 · blind" in text
    )
    assert "<td>8</td>" in (page := exported(archive, "id", "html", config))
    assert 'http-equiv="Content-Security-Policy"' in page
    saved = opening_of(parse_scenario(tomllib.loads(exported(archive, "id", "scenario", config))), config)
    assert (saved.setup.protocol, saved.messages) == (archive.setup.protocol, [])


async def test_a_council_in_a_chat_leaves_the_chat_as_it_was(sit):
    table = await sit(
        models=Players(lambda name, prompt, _: "ranking: A" if "ranking:" in prompt else f"{name}!"),
        agents=cast("Ann", "Bob"),
        run={"turns": 2},
    )
    table.room.begin(bundled_protocol("council"), "Well?")
    assert ((stop := await table.room.run()).reason, stop.run.done) == ("done", 5)
    assert (await table.room.run()).reason == "turns" and table.speakers[-2:] == ["Bob", "Ann"]
