import asyncio
from itertools import pairwise

import pytest

from chatlab_tui.core.commands import Ask, Pass, Pause, Regenerate, Start, Stop, WhatIf
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.events import Explored, Notice, RunStopped
from chatlab_tui.core.prompts.trimming import request_tokens
from chatlab_tui.core.prompts.views import GAP_CUE
from chatlab_tui.core.requests import Profile
from tests.support.scripted import DONE, Scripted
from tests.support.waiting import until

THREE = ("Ann", "Bob", "Cy")


async def test_rotation_starts_after_the_last_agent_and_skips_the_muted(sit):
    agents = ("Ann", "Bob", {"name": "Cy", "muted": True}, "Di")
    table = await sit(agents=agents, messages=[("Bob", "Hi"), ("User", "Go")])
    stop = await table.room.run(4)
    assert (table.speakers[2:], stop.reason, stop.run.done) == (["Di", "Ann", "Bob", "Di"], "turns", 4)


async def test_nobody_can_speak(sit):
    table = await sit(agents=[{"name": "Ann", "muted": True}])
    stop = await table.room.run()
    assert (stop.reason, stop.detail) == ("error", "Nobody can speak: every agent is muted or away.")


async def test_pause_interject_and_go_on(sit):
    gate = asyncio.Event()
    table = await sit(["First", gate, DONE])
    table.room.send(Start(3))
    await until(lambda: table.lines == [("Ann", "First")])
    table.room.send(Pause())
    gate.set()
    await table.room.idle()
    assert (table.last.status, table.room.activity.run.state) == ("complete", "paused")
    table.me.post("Wait")
    await table.do(Start())
    assert table.speakers == ["Ann", "User", "Bob", "Ann"]
    assert table.room.activity.run is None


async def test_stop_ends_the_run_and_the_queue(sit):
    table = await sit(["First", asyncio.Event()])
    table.room.send(Start(3))
    await until(lambda: table.lines == [("Ann", "First")])
    table.room.send(Ask((table.id("Bob"),)))
    await table.do(Stop())
    assert (table.speakers, table.room.activity.run) == (["Ann"], None)
    assert [stop.reason for stop in table.heard(RunStopped)] == ["user"]


async def test_a_run_started_right_after_a_stop_is_not_ended_by_it(sit):
    table = await sit(["First", asyncio.Event()])
    table.room.send(Start(3))
    await until(lambda: table.lines == [("Ann", "First")])
    table.room.send(Stop())
    await table.do(Start(2))
    assert table.speakers == ["Ann", "Bob", "Ann"]


async def test_an_error_pauses_the_run_and_the_same_agent_tries_again(sit):
    table = await sit("Fine", ProviderError("auth", "bad key"))
    stop = await table.room.run(3)
    assert (stop.reason, stop.detail) == ("error", "Bob: bad key")
    await table.room.run()
    assert table.speakers == ["Ann", "Bob", "Bob", "Ann"]


@pytest.mark.slow
async def test_random_order_is_seeded_and_never_repeats(sit):
    orders = []
    for seed in (1, 1, 2):
        table = await sit(agents=THREE, run={"order": "random", "seed": seed})
        await table.room.run(20)
        orders.append(table.speakers)
    assert orders[0] == orders[1] != orders[2]
    assert all(a != b for a, b in pairwise(orders[0]))


async def test_mention_order_follows_the_address_or_else_the_longest_wait(sit):
    script = "Bob is wrong. Cy, your view?", "@Ann knows, unlike Bob.", "Anne and Cyrus agree.", "Fine."
    table = await sit(*script, agents=THREE, run={"order": "mention"})
    await table.room.run(4)
    assert table.speakers == ["Ann", "Cy", "Ann", "Bob"]


async def test_a_moderator_chooses_falls_back_visibly_and_costs(sit):
    table = await sit("**Cy.**", "Hello", "Dunno", "Hi", agents=THREE, run={"order": "moderator"})
    stop = await table.room.run(2)
    assert table.lines == [("Cy", "Hello"), ("Ann", "Hi")]
    assert table.heard(Notice)[0].text == 'The moderator answered "Dunno", so Ann speaks next.'
    assert (table.reader.spend()[""].requests, stop.run.cost) == (2, pytest.approx(0.004))


async def test_blind_rounds_come_before_the_order(sit):
    table = await sit(agents=THREE, messages=[("User", "Q")], run={"blind_rounds": 1})
    await table.room.run(4)
    assert [len(request.messages) for request in table.models.requests] == [1, 1, 1, 3]
    assert {request.messages[0].content for request in table.models.requests} == {"[User]: Q"}


async def test_parallel_order_keeps_to_the_number_of_turns(sit):
    table = await sit(agents=THREE, run={"order": "parallel"})
    await table.room.run(5)
    assert table.speakers == ["Ann", "Bob", "Cy", "Ann", "Bob"]


async def test_the_run_waits_for_a_seated_human(sit):
    table = await sit(run={"human_seat": True})
    table.room.send(Start(9))

    def waiting_after(turns):
        return lambda: (run := table.room.activity.run) and (run.state, run.done) == ("waiting", turns)

    await until(waiting_after(2))
    table.me.post("Mine")
    await until(waiting_after(4))
    table.room.send(Pass())
    await until(waiting_after(6))
    table.room.set_human_present(False)
    await table.room.idle()
    assert table.speakers == ["Ann", "Bob", "User", "Ann", "Bob", "Ann", "Bob"]
    assert table.room.activity.run.state == "paused"


async def test_replies_in_a_run_are_public_after_a_whisper(sit):
    table = await sit(messages=[{"speaker": "User", "text": "Psst", "to": ["Ann"]}])
    await table.room.run(1)
    assert (table.sent, table.last.audience) == ([("user", "[User]: (privately, to Ann) Psst")], None)


async def test_the_cost_limit(sit):
    table = await sit(run={"max_cost": 0.0025})
    stop = await table.room.run()
    assert (stop.reason, stop.run.done) == ("cost", 3)


async def test_a_cost_limit_says_first_that_it_cannot_count_a_model(sit):
    table = await sit(models=Scripted(cost=None), run={"max_cost": 1})
    await table.room.run(1)
    kinds = [type(event).__name__ for event in table.events]
    assert kinds.index("Notice") < kinds.index("MessageChanged")
    assert "ollama/m" in table.heard(Notice)[0].text


@pytest.mark.slow
async def test_the_time_limit_ends_a_reply_that_stalls(sit):
    table = await sit([asyncio.Event()], run={"max_seconds": 0.3})
    assert (await table.room.run()).reason == "time"
    assert {message.status for message in table.reader.scan()} <= {"stopped"}


async def test_a_pause_between_turns_holds_the_next_one_back(sit):
    table = await sit(run={"pause_seconds": 1000})
    table.room.send(Start(2))
    await until(lambda: table.room.activity.run.done == 1)
    await table.do(Pause())
    assert table.speakers == ["Ann"]


async def test_a_stop_phrase_is_a_whole_word_in_a_reply(sit):
    script = "No deal.", "An IDEAL price.", "**DEAL**!"
    table = await sit(*script, messages=[("User", "Say DEAL")], run={"stop_phrases": ["DEAL"]})
    stop = await table.room.run()
    assert (stop.reason, stop.run.done) == ("phrase", 3)


LOOPS = [
    ["Thanks, goodbye!", "You too!"] * 5,
    ["The tide turns at noon, as I said before.", "And I say again that it does not."] * 5,
    [
        "It was a real pleasure to talk this through with you.",
        "Likewise! Have a wonderful evening.",
        "Safe travels, my friend, and may your projects flourish.",
        "Thank you kindly. Until next time!",
        "Farewell for now.",
        "👋",
    ],
    ["谢谢，再见！", "你也保重。", "好的，再见了。", "再见，朋友。", "谢谢你。", "保重！"],
]
ARGUMENTS = [
    [f"I can do ${price} for the piano, and that is my final offer." for price in range(900, 1000, 10)],
    [
        "Rust is the best language because the borrow checker prevents data races.",
        "Thanks, but the borrow checker makes Rust the slowest language to write.",
        "Slow to write, quick to maintain: the borrow checker pays for itself in Rust.",
        "Thank you. Python has no borrow checker and is still the best language to maintain.",
        "Python programs take care of memory with a collector, and say goodbye to speed.",
        "Speed is not what makes a language best; Python borrows it from C.",
        "Then C is the best language, and Rust is C with a borrow checker.",
        "Good luck hiring for Rust. Is the best language one that nobody knows?",
    ],
    ["Is it alive?", "No.", "Is it big?", "No.", "Does it fly?", "No.", "Can I eat it?", "No."],
]


@pytest.mark.parametrize("script", LOOPS)
async def test_a_loop_stops_within_six_turns_and_can_be_overridden(sit, script):
    table = await sit(*script)
    stop = await table.room.run(10)
    assert (stop.reason, stop.run.done <= 6) == ("loop", True)
    stop = await table.room.run()
    assert (stop.reason, len(table.lines)) == ("turns", 10)


@pytest.mark.parametrize("script", ARGUMENTS)
async def test_a_real_argument_goes_on(sit, script):
    table = await sit(*script, "Well.")
    assert (await table.room.run(len(script) + 1)).reason == "turns"


@pytest.mark.slow
async def test_each_agent_is_trimmed_for_itself_in_large_steps(sit):
    agents = [{"name": "Small", "context_tokens": 4000}, {"name": "Large", "context_tokens": 128_000}]
    script = [f"Turn {n}. " + "word " * 40 for n in range(200)]
    table = await sit(*script, agents=agents, messages=[("User", "The opening.")])
    await table.room.run(10)
    table.me.toggle(5, "pinned")
    await table.room.run(190)
    small, large = table.models.requests[0::2], table.models.requests[1::2]
    assert max(map(request_tokens, small)) <= 3000
    assert all(kept in str(small[-1].messages) for kept in ("The opening.", "Turn 3.", GAP_CUE, "Turn 197."))
    assert "Turn 50." in str(large[-1].messages) and "Turn 50." not in str(small[-1].messages)
    cache_misses = sum(later.messages[: len(r.messages)] != r.messages for r, later in pairwise(small))
    assert cache_misses <= 12


async def test_a_message_too_long_for_the_window_says_so_and_teaches_nothing(sit):
    overflow = ProviderError("overflow", "too long.")
    table = await sit(models=Scripted(overflow, profile=Profile()), messages=[("User", "x" * 9000)])
    assert "Shorten the last message" in (await table.ask("Ann")).generation.notice
    assert len(table.models.requests) == 1
    for text in ("y" * 9000, "And?"):
        table.me.post(text)
    await table.ask("Ann")
    assert GAP_CUE not in str(table.sent)


async def test_an_agent_removed_while_the_moderator_thinks_does_not_speak(sit):
    gate = asyncio.Event()
    table = await sit([gate, "Ann", DONE], run={"order": "moderator"})
    table.room.send(Start(1))
    await until(lambda: table.models.requests)
    table.me.change_speaker(table.id("Ann"), removed=True)
    gate.set()
    await table.room.idle()
    assert table.speakers == ["Bob"]


async def test_a_stop_phrase_is_found_as_it_reads(sit):
    table = await sit("A **done** deal.", run={"stop_phrases": ["done deal"]})
    assert (await table.room.run()).reason == "phrase"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "rules", "replies", "ending"),
    [
        (["Thanks, goodbye!", "You too!"] * 15, {}, 4, "The agents are only trading goodbyes."),
        (["Offer.", "DEAL"], {"stop_phrases": ["DEAL"]}, 2, 'Bob said "DEAL".'),
        ([], {"max_cost": 0.003}, 3, "Reached the cost limit of $0.0030."),
        (["One.", [asyncio.Event()]], {"max_seconds": 0.5}, 2, "Reached the time limit of 0.5 s."),
        (["One.", ProviderError("auth", "bad key")], {}, 2, "Bob: bad key"),
        ([], {"human_seat": False, "turns": 30}, 30, ""),
    ],
)
async def test_a_what_if_ends_where_a_run_does(sit, script, rules, replies, ending):
    ran, explored = [await sit(*script, messages=[("User", "Go")], run=rules) for _ in range(2)]
    stop = await ran.room.run(30)
    await explored.do(WhatIf(message=1, turns=30, times=1))
    assert (len(ran.models.requests), len(explored.models.requests)) == (replies, replies)
    assert explored.heard(Explored)[-1].endings == (ending,) and stop.detail.startswith(ending)


async def test_a_what_if_waits_for_nobody_and_repeats_no_blind_round(sit):
    table = await sit(messages=[("User", "Go")], run={"blind_rounds": 1, "pause_seconds": 0})
    await table.room.run(2)
    table.me.change_rules(human_seat=True, pause_seconds=999)
    for start, blind in ((1, [1, 1, None]), (3, [None] * 3)):
        await table.do(WhatIf(message=start, turns=3, times=1))
        (column,) = table.heard(Explored)[-1].columns
        assert [table.reader.message(m).generation.blind_after for m in column] == blind


async def test_a_reply_records_its_round_and_a_regenerated_one_stays_in_it(sit):
    table = await sit(agents=THREE, messages=[("User", "Q")], run={"blind_rounds": 1})
    await table.room.run(5)
    assert [m.generation.round for m in table.reader.after(1, 9)] == [2, 2, 2, 5, 6]
    await table.do(Regenerate(3, table.me.id))
    assert [m.generation.round for m in table.reader.after(1, 9)] == [2, 2, 2]


async def test_a_reply_asked_for_during_a_run_can_end_it(sit):
    gate = asyncio.Event()
    table = await sit([gate, "One.", DONE], "DEAL", "More.", run={"stop_phrases": ["DEAL"]})
    table.room.send(Start(9))
    await until(lambda: table.models.requests)
    for name in ("Bob", "Ann"):
        table.room.send(Ask((table.id(name),)))
    gate.set()
    await table.room.idle()
    assert (table.heard(RunStopped)[0].reason, len(table.lines)) == ("phrase", 3)


@pytest.mark.parametrize(
    ("reply", "reason"), [(["We have a DEAL", DONE], "phrase"), ([ProviderError("setup", "no key")], "error")]
)
async def test_a_round_is_judged_even_if_a_reply_was_asked_for_meanwhile(sit, reply, reason):
    table = await sit([gate := asyncio.Event(), *reply], run={"stop_phrases": ["DEAL"], "turns": 8})
    table.room.send(Start())
    await until(lambda: table.models.requests)
    table.room.send(Ask((table.id("Bob"),)))
    gate.set()
    await table.room.idle()
    assert (table.room.stopped.reason, len(table.models.requests)) == (reason, 2)


async def test_pausing_and_going_on_within_a_blind_round_keeps_its_stop_phrase(sit):
    gate = asyncio.Event()
    table = await sit("DEAL", ["Hm", gate, DONE], run={"stop_phrases": ["DEAL"], "order": "parallel"})
    table.room.send(Start())
    await until(lambda: ("Ann", "DEAL") in table.lines)
    table.room.send(Pause())
    table.room.send(Start())
    gate.set()
    await table.room.idle()
    assert table.room.stopped.reason == "phrase"


async def test_editing_a_reply_of_a_round_that_is_over_does_not_end_the_run(sit):
    table = await sit(run={"stop_phrases": ["DEAL"], "human_seat": True, "turns": 4})
    table.room.send(Start())
    await until(lambda: table.room.activity.run and table.room.activity.run.state == "waiting")
    table.me.edit(2, "Say DEAL when ready.")
    table.me.post("Go on.")
    await table.room.idle()
    assert table.room.stopped.reason == "turns"


async def test_a_reply_that_time_cuts_off_ends_the_run_for_time(sit):
    table = await sit(["half DEAL", asyncio.Event()], run={"stop_phrases": ["DEAL"], "max_seconds": 0.1})
    assert (await table.room.run()).reason == "time"


async def test_a_what_if_warns_once_of_an_unknown_price(sit):
    table = await sit(models=Scripted(cost=None), run={"max_cost": 1})
    await table.do(WhatIf(message=table.me.post("Go.").id, turns=2, times=4))
    assert (len(table.models.requests), len(table.heard(Notice))) == (8, 1)
