"""The scripted summariser keeps every sentence that has a word in capitals, so facts can be traced."""

import re
from itertools import pairwise

import pytest

from chatlab_tui.core.commands import Regenerate
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.events import Notice
from chatlab_tui.core.messages import Presence
from chatlab_tui.core.prompts.trimming import request_tokens
from chatlab_tui.core.prompts.views import GAP_CUE
from chatlab_tui.core.requests import Finish, Profile
from tests.support.games import Players, cast, sent
from tests.support.scripted import Scripted


def storyteller(name, prompt, request):
    if "You keep the record" not in request.system:
        return f"{name} goes on. " + "word " * 97
    return " ".join(dict.fromkeys(re.findall(r"\b[A-Z]{4,}\b", sent(request)))) or "Little."


def summaries_asked(table):
    return [request for request in table.models.requests if "You keep the record" in request.system]


async def story(sit, names=("Ann", "Bob", "Cyd"), window=3000, play=storyteller, **run):
    agents = [agent | {"context_tokens": window} for agent in cast(*names)]
    models = Players(play, profile=Profile(priced=True, context_window=window))
    run = {"memory": "summary", "stop_on_loop": False} | run
    table = await sit(models=models, agents=agents, messages=[("User", "Begin.")], run=run)
    await table.room.run(3)
    return table


async def told(table, word):
    """Those whose next request holds the word."""
    await table.room.run(len(names := [agent.name for agent in table.reader.setup.agents]))
    return [
        name
        for name in names
        if word in sent([r for r in table.models.to(name) if r not in summaries_asked(table)][-1])
    ]


@pytest.mark.slow
async def test_a_fact_and_a_whisper_last_300_turns_an_edit_and_a_branch(sit):
    table = await story(sit)
    fact = table.me.post("The key is under the ANVIL.")
    table.me.post("You are the KILLER.", audience=[table.id("Bob")])
    await table.room.run(150)
    middle = table.last
    table.me.post("A STORM begins.")
    await table.room.run(150)
    assert await told(table, "ANVIL") == await told(table, "STORM") == ["Ann", "Bob", "Cyd"]
    assert await told(table, "You are the KILLER.") == await told(table, "KILLER") == ["Bob"]
    assert all(request_tokens(request) <= 2250 for request in table.models.requests)
    first_replies = [m for m in table.reader.scan() if m.generation][::20]

    table.me.edit(fact.id, "The key is under the BARREL.")
    assert (await told(table, "BARREL"), await told(table, "ANVIL")) == (["Ann", "Bob", "Cyd"], [])
    table.me.branch(middle.id)
    assert (await told(table, "BARREL"), await told(table, "STORM")) == (["Ann", "Bob", "Cyd"], [])
    assert (await told(table, "ANVIL"), await told(table, "KILLER")) == ([], ["Bob"])
    assert all(table.room.past_request(reply.id).exact for reply in first_replies)
    assert sum(spend.requests for spend in table.reader.spend().values()) == len(table.models.requests)


@pytest.mark.slow
@pytest.mark.parametrize("names", [("Ann", "Bob"), ("Ann", "Bob", "Cyd", "Dee")])
async def test_summaries_are_rare_and_the_start_of_a_request_holds_still_between_them(sit, names):
    table = await story(sit, names, window=8000, memory_model="lab/clerk" * (len(names) > 2))
    await table.room.run(240)
    assert 5 < len(summaries_asked(table)) <= 240 / 10
    turns = [request.messages for request in table.models.to("Ann") if request not in summaries_asked(table)]
    moved = sum(later[: len(earlier)] != earlier for earlier, later in pairwise(turns))
    assert moved == sum(bool(m.summary) and m.speaker == table.id("Ann") for m in table.reader.scan())


@pytest.mark.slow
async def test_an_edited_summary_is_what_the_agent_gets_and_a_purge_erases_all_that_cover_it(sit):
    table = await story(sit, ("Ann", "Bob"))
    secret = table.me.post("The password is SWORDFISH.")
    await table.room.run(30)
    newest = [m for m in table.reader.scan() if m.summary and m.speaker == table.id("Ann")][-1]
    table.me.edit(newest.id, "SWORDFISH, and a DRAGON.")
    assert await told(table, "DRAGON") == ["Ann"]
    table.me.purge(secret.id)
    assert not any("SWORDFISH" in message.text for message in table.reader.tree())
    assert await told(table, "SWORDFISH") == [] and "A summary of" in sent(table.models.requests[-1])


async def test_a_reply_that_is_written_again_knows_of_an_edit_to_what_was_summarised(sit):
    table = await story(sit, ("Ann", "Bob"))
    fact = table.me.post("It is an ANVIL.")
    await table.room.run(30)
    table.me.edit(fact.id, "It is a BARREL.")
    await table.do(Regenerate(table.last.id, table.me.id))
    assert "BARREL" in sent(table.models.requests[-1]) and "ANVIL" not in sent(table.models.requests[-1])


async def test_a_failing_summary_leaves_plain_trimming_and_says_so(sit):
    def play(name, prompt, request):
        return ProviderError("auth", "no key.") if name == "clerk" else storyteller(name, prompt, request)

    table = await story(sit, play=play, memory_model="lab/clerk")
    assert (await table.room.run(20)).reason == "turns"
    assert (
        "summary failed, so this turn goes on with plain trimming. lab/clerk: no key."
        in table.heard(Notice)[0].text
    )
    assert GAP_CUE in (last := sent(table.models.requests[-1])) and last.count("goes on.") > 5


async def test_without_summaries_a_whisper_stays_and_one_notice_tells_of_forgetting(sit):
    table = await story(sit, memory="trim")
    table.me.post("You are the KILLER.", audience=[table.id("Bob")])
    table.me.post("HUGE " * 1000, audience=[table.id("Bob")])
    await table.room.run(60)
    assert (await told(table, "KILLER"), await told(table, "HUGE"), summaries_asked(table)) == (
        ["Bob"],
        [],
        [],
    )
    (notice,) = table.heard(Notice)
    assert "begun to forget" in notice.text and "/rules memory summary" in notice.text


async def test_a_direction_is_no_line_of_the_chat_and_lasts_one_turn_or_until_withdrawn(sit):
    table = await story(sit, memory="trim")
    table.me.direct("Be RUDE.", [table.id("Bob")])
    standing = table.me.direct("Speak in RHYME.", standing=True)
    assert await told(table, "RUDE") == ["Bob"]
    assert sent(table.models.to("Bob")[-1]).endswith("mentioning it: Speak in RHYME.)")
    await table.room.run(40)
    assert (await told(table, "RUDE"), await told(table, "RHYME")) == ([], ["Ann", "Bob", "Cyd"])
    directed = table.last
    table.me.withdraw([standing.id])
    assert await told(table, "RHYME") == [] and table.room.past_request(directed.id).exact
    table.me.undo()
    assert await told(table, "RHYME") == ["Ann", "Bob", "Cyd"]


async def test_a_fact_is_sent_only_while_it_is_named_and_within_the_budget(sit):
    lore = [
        {"keys": ["mill"], "text": "It BURNED."},
        {"keys": ["mill"], "text": "LONG " * 2000},
        {"text": "It is WINTER."},
    ]
    agents = [*cast("Ann"), cast("Bob")[0] | {"lore": [{"keys": ["Old Tom"], "text": "Tom LIED."}]}]
    table = await sit(models=Players(storyteller), agents=agents, lore=lore, run={"stop_on_loop": False})
    table.me.post("A million people.")
    assert (await told(table, "BURNED"), await told(table, "WINTER")) == ([], ["Ann", "Bob"])
    table.me.post("Ask old tom about the Mills.")
    assert (await told(table, "BURNED"), await told(table, "LIED")) == (["Ann", "Bob"], ["Bob"])
    then = table.last
    await table.room.run(4)
    table.me.change_setup(lore=[])
    assert await told(table, "LIED") == [] and table.room.past_request(then.id).exact
    assert not any("LONG" in sent(request) for request in table.models.requests)


async def test_a_private_run_rotates_among_its_circle_unheard(sit):
    table = await sit(agents=["Ann", "Bob", "Cyd"], run={"private": ["Ann", "Cyd"]})
    await table.room.run(4)
    assert table.speakers[1:] == ["Ann", "Cyd", "Ann", "Cyd"] and "Reply 3" in str(table.sent)
    table.room.change_presence(Presence("back"))
    await table.ask("Bob")
    assert "Reply" not in str(table.sent)


async def test_the_embedded_models_script_takes_a_direction_before_its_last_line(sit):
    table = await sit(models=Scripted(profile=Profile(playscript=True)), messages=[("Bob", "Hi.")])
    table.me.direct("Shout.")
    await table.ask("Ann")
    assert (
        table.models.requests[0].prefill
        == 'Bob: "Hi."\n\n(A direction for Ann, to follow without mentioning it: Shout.)\n\nAnn: "'
    )


@pytest.mark.parametrize("cut_tries", [1, 2])
async def test_a_summary_that_is_cut_short_is_never_stored(sit, cut_tries):
    tries = []

    def play(name, prompt, request):
        if "You keep the record" not in request.system:
            return storyteller(name, prompt, request)
        tries.append(int(re.search(r"at most (\d+) words", sent(request))[1]))
        return ["It began wi", Finish("truncated", "length")] if len(tries) <= cut_tries else "All of it."

    table = await story(sit, ["Ann"], play=play)
    while not tries:
        await table.ask("Ann")
    stored = [message.text for message in table.reader.scan() if message.summary]
    assert tries[1] == tries[0] // 2
    assert stored == (["All of it."] if cut_tries == 1 else [])
    assert ("summary failed" in str(table.heard(Notice))) == (cut_tries == 2)


async def test_a_message_too_long_for_one_request_is_summed_up_whole(sit):
    table = await story(sit, ["Ann"])
    table.me.post("FIRST " + "word " * 6000 + "LAST")
    table.me.post("So?")
    assert await told(table, "FIRST") == await told(table, "LAST") == ["Ann"]


@pytest.mark.parametrize("memory", ["trim", "summary"])
async def test_a_long_opening_and_many_whispers_leave_room_for_recent_turns(sit, memory):
    def play(name, prompt, request):
        return "Little." if "You keep the record" in request.system else "It goes on. " + "word " * 35

    models = Players(play, profile=Profile(priced=True, context_window=2048))
    opening = [("User", "SCENE " * 330)]
    run = {"memory": memory, "stop_on_loop": False}
    table = await sit(models=models, agents=cast("Ann", "Bob"), messages=opening, run=run)
    await table.room.run(2)
    for _ in range(12):
        table.me.post("Psst. " * 25, audience=[table.id("Ann")])
    await table.room.run(40)

    turns = [sent(request) for request in models.to("Ann") if request not in summaries_asked(table)]
    assert "SCENE" in turns[-1] and "Psst" in turns[-1]
    assert min(turn.count("It goes on.") for turn in turns[-10:]) >= 4


async def test_old_whispers_and_pins_come_before_the_summary_of_what_followed_them(sit):
    table = await story(sit, ("Ann", "Bob"))
    table.me.post("Psst, one.", audience=[table.id("Ann")])
    table.me.toggle(table.me.post("Pinned.").id, "pinned")
    table.me.post("Psst, two.", audience=[table.id("Ann")])
    await table.room.run(30)
    table.me.post("Psst, three.", audience=[table.id("Ann")])
    reply = await table.ask("Ann")
    order = re.findall(r"Begin\.|Psst, \w+|Pinned|A summary", sent(table.models.requests[-1]))
    assert order == ["Begin.", "Psst, one", "Pinned", "Psst, two", "A summary", "Psst, three"]
    assert table.room.past_request(reply.id).exact
