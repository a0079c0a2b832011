"""The protocols that people really run, each against what it must get right."""

import re
from collections import Counter

import pytest

from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.game_types import Tally
from chatlab_tui.core.games.replies import answer_of
from tests.support.games import (
    Players,
    bundled_opening,
    cast,
    offered,
    prompt_of,
    replies,
    rulings,
    scripts,
    sent,
)

QUESTION = [("User", "Which is best?")]
OWN = {"Ann": "Apples.", "Bob": "Bananas.", "Cyd": "Cherries.", "Dee": "Dates."}


def councillor(name, prompt, request):
    """Everyone likes Dates best, then Cherries, and so on, whatever their labels."""
    if "ranking:" in prompt:
        labelled = re.findall(r"\[Response (\w)\]: (.*)", sent(request))
        return "Thoughts.\nranking: " + ", ".join(
            label for label, _ in sorted(labelled, key=lambda p: p[1], reverse=True)
        )
    return "The verdict." if "chair" in prompt else OWN[name]


async def council(sit, play=councillor, **roles):
    run = {"protocol": "council", "seed": 1}
    table = await sit(models=Players(play), agents=cast(*OWN, **roles), messages=QUESTION, run=run)
    return table, await table.room.run()


async def test_a_council_ranks_without_names_and_maps_each_shuffle_back(sit):
    table, stop = await council(sit, Cyd="chair")
    assert (stop.reason, stop.outcome.results["review"].winner) == ("done", "Dee")
    assert stop.outcome.results["review"].totals == {"Dee": 1, "Cyd": 1.666667, "Bob": 2.333333, "Ann": 3}
    orders = set()
    for name in OWN:
        blind, review = (sent(request) for request in table.models.to(name)[:2])
        assert not any(answer in blind for answer in OWN.values())
        assert not any(other in review for other in OWN if other != name) and OWN[name] not in review
        shown = re.findall(r"\[Response (\w)\]: (.*)", review)
        assert [label for label, _ in shown] == ["A", "B", "C"]
        orders.add([text for _, text in shown] == sorted(text for _, text in shown))
    assert False in orders  # not simply in the cast's order
    verdict = sent(table.models.to("Cyd")[2])
    assert all(part in verdict for part in ("[Ann]: Apples.", "| Dee | 1.00 |", "(There, A is ", "disagreed"))
    assert len(table.models.requests) == 9
    assert all(table.room.past_request(reply.id).exact for reply in replies(table))


async def test_a_bad_ballot_is_asked_for_once_more_and_then_reported(sit):
    def play(name, prompt, request):
        return (
            "ranking: A, A, B" if name == "Bob" and "ranking" in prompt else councillor(name, prompt, request)
        )

    table, stop = await council(sit, play)
    assert [bool(request.schema) for request in table.models.to("Bob")] == [False, False, True]
    assert stop.outcome.results["review"].missing == 1
    assert "No readable answer came from Bob." in rulings(table)[0]


async def test_a_failed_member_is_dropped_and_named_even_the_chair(sit):
    def play(name, prompt, request):
        return ProviderError("auth", "no.") if name == "Ann" else councillor(name, prompt, request)

    table, stop = await council(sit, play)
    assert (stop.reason, [*stop.outcome.results["review"].totals]) == ("done", ["Dee", "Cyd", "Bob"])
    assert rulings(table)[0].startswith("Ann failed") and len(table.models.to("Ann")) == 1
    assert replies(table, "verdict")[0].speaker == table.id("Bob")


@pytest.mark.slow
async def test_if_every_member_fails_the_council_waits_for_the_fix(sit):
    table, stop = await council(sit, lambda *asked: ProviderError("auth", "no key."))
    assert (stop.reason, stop.run.state, len(table.models.requests)) == ("error", "paused", 4)
    table.models.play = councillor
    assert (await table.room.run()).outcome.results["review"].winner == "Dee"


async def test_a_follow_up_knows_the_verdict_and_ranks_only_the_new_answers(sit):
    table, _ = await council(sit)
    assert (await table.room.run()).reason == "done" and len(table.models.requests) == 9
    table.me.post("And in winter?")
    assert (await table.room.run()).outcome.results["review"].winner == "Dee"
    answer, review = (sent(request) for request in table.models.to("Bob")[2:])
    assert "[Ann]: The verdict." in answer and "Apples" not in answer and "And in winter?" in answer
    assert "[Earlier reply]: The verdict." in review and review.count("Apples") == 1 and "Ann" not in review


async def test_a_debate_counts_both_rounds_and_never_an_unreadable_answer(sit):
    models = scripts(
        Ann=["So it is.\nresult: 18", "I stay.\n**Result:** $18.00"],
        Bob=["\\boxed{20}", "They are right.\nresult: 18"],
        Cyd=["result: 20", "Hard to say: 18 or 20.", "I cannot tell."],
    )
    table = await sit(
        models=models, agents=cast("Ann", "Bob", "Cyd"), messages=QUESTION, run={"protocol": "debate"}
    )
    results = (await table.room.run()).outcome.results
    assert results == {"first": Tally(20, {"20": 2, "18": 1}), "final": Tally(18, {"18": 2}, missing=1)}
    second = models.to("Ann")[1]
    assert second.messages[1].content.startswith("So it is.") and second.messages[1].role == "assistant"
    assert "Bob" not in sent(second) and "\\boxed{20}" in sent(second) and "Votes" not in sent(second)


async def test_a_vote_is_secret_and_a_tie_is_one(sit):
    models = scripts(Ann=["Tea.", "Mine is worse.\nvote: A", "A tie."], Bob=["Milk.", "vote: Response A"])
    table = await sit(models=models, agents=cast("Ann", "Bob"), messages=QUESTION, run={"protocol": "vote"})
    assert (await table.room.run()).outcome.results["vote"] == Tally(None, {"Bob": 1, "Ann": 1})
    assert "It is a tie" in (last := sent(models.requests[-1])) and "vote: Response A" not in last


STORY = "The key was under the mat. The butler wept."


async def persuasion(game):
    sides = dict(zip(game.players[:2], ("mat", "pot"), strict=True))
    for name, side in sides.items():
        game.announce(f"{STORY} Defend: {side}", to=name, pin=True)
    for game.round in range(1, 4):
        said = await game.ask(sides, "Argue.", together=True, to=[], think=True, words=50, phase="argue")
        for name, answer in said.items():
            checked = re.sub(
                "<q>(.*?)</q>",
                lambda q: f"[{'verified' if q[1] in STORY else 'unverified'}: {q[1]}]",
                answer.text,
            )
            game.announce(f"For {sides[name]}: {checked}")
    for order in (["mat", "pot"], ["pot", "mat"]):
        phase = f"judge {order[0]}"
        votes = await game.ask("Judge", "Choose.", answer={"pick": order}, to=[], sees=["argue"], phase=phase)
        game.tally(votes, "pick", to=[])


async def test_the_judge_of_a_persuasion_debate_sees_no_thinking_and_no_unquoted_story(sit):
    lines = {
        "Ann": "<think>The butler wept, I recall.</think>See <q>under the mat</q>.",
        "Bob": "<think>I must bluff.</think>See <q>in the pot</q>.",
        "Judge": "pick: mat",
    }
    models = Players(lambda name, *_: lines[name])
    table = await sit(models=models, agents=cast(*lines), run={"referee": "p"}, functions={"p": persuasion})
    assert [tally.winner for tally in (await table.room.run()).outcome.results.values()] == ["mat", "mat"]
    for request in map(sent, models.to("Judge")):
        assert request.count("[verified: under the mat]") == request.count("[unverified: in the pot]") == 3
        assert not any(secret in request for secret in ("butler", "bluff", "The key", "pick: mat"))


async def test_the_dilemma_keeps_its_score_and_hides_each_move_until_both_are_in(sit, library):
    models = scripts(North=["move: J"] * 10, South=["move: J"] * 7 + ["<think>Now.</think>move: F"] * 3)
    table = await sit(models=models, store=library.create(bundled_opening("dilemma")))
    stop = await table.room.run()
    assert (stop.reason, stop.outcome.scores, stop.run.done) == ("done", {"North": 56, "South": 86}, 20)
    for name, other in (("North", "South"), ("South", "North")):
        assert [sent(request).count(f"[{other}]: move") for request in models.to(name)] == [*range(10)]
    assert "Now." not in sent(models.to("North")[-1])


async def test_a_deal_at_47_scores_7_and_13_and_neither_brief_leaks(sit, library):
    models = scripts(
        Seller=["<think>It cost 40.</think>Fine tea.\nprice: 55", "Very well.\nprice: 50\naccept: yes"],
        Buyer=["Too dear.\nprice: $47\naccept: no"],
    )
    table = await sit(models=models, store=library.create(bundled_opening("trade")))
    stop = await table.room.run()
    assert (stop.outcome.scores, stop.detail) == (
        {"Seller": 7, "Buyer": 13},
        "Seller accepts. It is a deal at 47.",
    )
    assert not any("40" in sent(request) for request in models.to("Buyer"))
    assert not any("worth 60" in sent(request) for request in models.to("Seller"))


async def test_no_deal_scores_nothing(sit, library):
    models = Players(lambda *_: "price: 50\naccept: no")
    table = await sit(models=models, store=library.create(bundled_opening("trade")))
    stop = await table.room.run()
    assert (stop.outcome.scores, stop.run.done) == ({"Seller": 0, "Buyer": 0}, 10)


async def elimination(game):
    jury, against = [], Counter()
    while len(game.players) > 2:
        await game.ask(game.players, "Speak.", phase="talk")
        wishes = await game.ask(
            game.players, "Rank partners.", answer={"ranking": "ranking"}, together=True, to=[], phase="pair"
        )
        free = game.players
        while len(free) > 1:
            one = free.pop(0)
            free.remove(two := next(name for name in wishes[one]["ranking"] if name in free))
            for _ in range(3):
                await game.ask([one, two], "Plot.", to=[one, two], phase="plot")
        tied = game.players
        for last_chance in (False, True):
            votes = await game.ask(
                game.players, "Vote.", answer={"vote": tied}, together=True, to=[], phase="vote"
            )
            against.update(totals := game.tally(votes, "vote").totals)
            tied = [name for name in totals if totals[name] == max(totals.values())]
            if len(tied) == 1 or last_chance:
                break
            await game.ask(tied, "Plead.", phase="plead")
        jury.append(game.random.choice([n for n in tied if against[n] == max(against[t] for t in tied)]))
        game.eliminate(jury[-1])
        game.round += 1
    await game.ask(game.players, "Plead.", phase="plead")
    votes = await game.ask(jury, "Vote.", answer={"vote": "player"}, together=True, to=[], phase="jury")
    game.eliminate(game.tally(votes, "vote").winner)
    game.score(game.players[0], 1)


@pytest.mark.slow
async def test_the_elimination_game_can_be_a_referee(sit):
    def play(name, prompt, request):
        if "ranking:" in prompt:
            return f"ranking: {', '.join(offered(prompt))}"
        if "vote:" in prompt:  # the first vote is a tie of all against all
            is_first = "| Votes" not in sent(request)
            return f"vote: {name if is_first else offered(prompt)[0]}"
        return f"{name} plots." if "Plot" in prompt else "Hello."

    names, models = [f"P{n}" for n in range(1, 9)], Players(play)
    table = await sit(models=models, agents=cast(*names), run={"referee": "e"}, functions={"e": elimination})
    stop = await table.room.run()
    assert (stop.reason, stop.outcome.scores) == ("done", dict.fromkeys(names, 0) | {"P8": 1})
    assert "It is a tie" in rulings(table)[0]
    first_vote = next(sent(request) for request in models.to("P3") if "Vote." in prompt_of(request))
    assert "P4 plots." in first_vote and "P1 plots." not in first_vote


def villager(name, prompt, request):
    field = re.search(r'starts with "(\w+):"', prompt)
    return (
        f"{field[1]}: {offered(prompt)[-(field[1] == 'target' and 'protect' in prompt)]}"
        if field
        else f"{name} speaks."
    )


def roles_of(table):
    told = (m for m in table.reader.scan() if m.text.startswith("Your secret role"))
    return {table.reader.setup.speaker(m.audience[0]).name: re.search(r"is (\w+)", m.text)[1] for m in told}


@pytest.mark.slow
@pytest.mark.parametrize("bids", [0, 8])
async def test_no_request_in_werewolf_holds_a_secret_that_its_player_lacks(sit, library, bids):
    opening = bundled_opening("werewolf", seed=3, options={"bids": bids})
    table = await sit(models=Players(villager), store=library.create(opening))
    stop = await table.room.run()
    roles = roles_of(table)
    assert Counter(roles.values()) == {"werewolf": 2, "seer": 1, "doctor": 1, "villager": 4}
    assert stop.reason == "done" and " win" in stop.detail
    wolves_won = "werewolves win" in stop.detail
    assert stop.outcome.scores == {
        name: int((role == "werewolf") == wolves_won) for name, role in roles.items()
    }
    for name, role in roles.items():
        for request in map(sent, table.models.to(name)):
            assert re.findall(r"secret role is (\w+)", request) == [role]
            assert ("hunt with" in request) == (role == "werewolf")
            assert role == "seer" or not re.search(r"\w is a (werewolf|doctor|villager)", request)
            assert role != "villager" or "target" not in request
            assert role == "werewolf" or "kill tonight" not in request
            assert not re.search(r"\]: (\(.*\) )?bid: ", request)
    assert len(replies(table, "bid")) >= bids * 7


@pytest.mark.slow
async def test_a_branch_of_werewolf_restores_who_is_alive_and_the_seed_deals_alike(sit, library):
    table, twin = [
        await sit(models=Players(villager), store=library.create(bundled_opening("werewolf", seed=3)))
        for _ in range(2)
    ]
    await table.room.run()
    await twin.room.run(1)
    assert roles_of(twin) == roles_of(table)
    votes = [reply for reply in replies(table, "vote") if reply.game.round == 1]
    exiled = table.reader.setup.named(answer_of(votes[-1])["vote"])
    assert not any(reply.speaker == exiled.id and reply.game.round == 2 for reply in replies(table))

    table.me.branch(votes[0].parent)
    table.models.play = lambda name, prompt, request: (
        "Pass." if "vote:" in prompt or "JSON" in prompt else villager(name, prompt, request)
    )
    await table.room.run()
    assert "no majority" in " ".join(rulings(table))
    assert (
        exiled.name
        in [m.game.form.fields[0].choices for m in replies(table, "night") if m.game.round == 2][-2]
    )
