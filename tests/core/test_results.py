"""A job's result is what was asked for, and is complete only if it is whole."""

import pytest

from chatlab_tui.config.protocols import bundled_protocol
from chatlab_tui.core.errors import InputError, ProviderError
from chatlab_tui.core.requests import Finish
from tests.support.games import Players, any_legal_answer, cast, sent
from tests.support.openings import archive, complaint

THREE = cast("Ann", "Bob", "Cy")
FAILS = ProviderError("auth", "the key was rejected.")
REFUSES = ["I will not.", Finish("refused", "refusal")]


def truncated(text):
    return [text, Finish("truncated", "length")]


def members(**by_phase):
    """For each phase, what those who are named do. All others answer well."""

    def play(name, prompt, request):
        starts = {"answer": "Answer the", "review": "Those are", "verdict": "You chair"}
        phase = next((phase for phase, start in starts.items() if prompt.startswith(start)), "")
        usual = f"{name}'s verdict." if phase == "verdict" else any_legal_answer(name, prompt, request)
        return by_phase.get(phase, {}).get(name, usual)

    return Players(play)


async def held(sit, models, protocol="council", agents=THREE):
    table = await sit(models=models, agents=agents)
    table.room.begin(bundled_protocol(protocol), "Why?")
    return table, table.reader.result(await table.room.run())


async def played(sit, play, agents=THREE, **scenario):
    table = await sit(models=Players(play), agents=agents, messages=[("User", "Go.")], **scenario)
    return table.reader.result(await table.room.run())


@pytest.mark.parametrize(
    ("finals", "output"),
    [
        (["7", "7", "9"], "7"),
        (["9", "7", "7"], "7"),
        (["3.10", "3.1", "3.10"], "3.10"),
        (["7", "8", "9"], None),
    ],
)
async def test_a_debate_gives_the_answer_with_the_most_votes(sit, finals, output):
    def play(name, prompt, request):
        return f"result: {finals[['Ann', 'Bob', 'Cy'].index(name)] if prompt.startswith('Those') else 1}"

    _, result = await held(sit, Players(play), "debate")
    assert (result.output, result.complete) == (output, output is not None)
    assert output or 'Phase "final": it is a tie between 7, 8 and 9.' in result.problems


async def test_one_readable_answer_of_three_is_no_majority(sit):
    _, result = await held(sit, Players(lambda name, *_: "result: 9" if name == "Cy" else REFUSES), "debate")
    assert (result.output, result.complete) == (None, False)


@pytest.mark.slow
@pytest.mark.parametrize("fault", [REFUSES, FAILS, ["Half a verd"], truncated("")])
async def test_the_next_member_takes_the_chair(sit, fault):
    _, result = await held(sit, members(verdict={"Bob": fault}), agents=cast("Ann", "Bob", "Cy", Bob="chair"))
    assert (result.output, result.complete) == ("Cy's verdict.", True)
    assert "Bob" in result.problems[0] and result.problems[1:] == ('Phase "verdict": Cy took the chair.',)


@pytest.mark.parametrize("fault", [REFUSES, FAILS])
async def test_a_council_that_nobody_can_chair_has_no_output(sit, fault):
    _, result = await held(sit, members(verdict=dict.fromkeys(["Ann", "Bob", "Cy"], fault)))
    assert (result.output, result.complete) == (None, False)


async def test_a_council_of_two_criticises_and_does_not_rank(sit):
    table, result = await held(sit, models := members(), agents=THREE[:2])
    assert (result.output, result.complete, result.problems) == ("Ann's verdict.", True, ())
    assert "[Response A]: Bob speaks." in sent(review := models.to("Ann")[1]) and "rank" not in sent(review)
    assert not any("tie" in text for _, text in table.lines)


async def test_a_council_of_one_is_refused_before_any_request(sit):
    with pytest.raises(InputError, match="at least two agents"):
        await held(sit, members(), agents=THREE[:1])


async def test_a_lost_member_is_a_problem_of_a_complete_result(sit):
    _, result = await held(sit, members(answer={"Ann": FAILS}))
    assert (result.output, result.complete) == ("Bob's verdict.", True)
    assert result.problems == ('Phase "answer": Ann: the key was rejected. Ann was left out.',)


@pytest.mark.parametrize("faults", [(FAILS, FAILS), (REFUSES, REFUSES), (FAILS, REFUSES)])
async def test_one_member_alone_gives_no_verdict(sit, faults):
    _, result = await held(sit, models := members(answer={"Bob": faults[0], "Cy": faults[1]}))
    assert (result.output, result.complete, len(models.requests)) == (None, False, 3)


async def test_a_council_that_lost_too_many_goes_on_once_they_answer(sit):
    broken = {"Bob": FAILS, "Cy": FAILS}
    table, _ = await held(sit, members(answer=broken))
    broken.clear()
    result = table.reader.result(await table.room.run())
    assert (result.output, result.complete, result.problems) == ("Ann's verdict.", True, ())


async def test_a_truncated_verdict_is_given_with_the_reason(sit):
    _, result = await held(sit, members(verdict={"Ann": truncated("Do not mer")}))
    assert (result.output, result.complete) == ("Do not mer", False)
    assert "truncated" in result.problems[0]


async def test_a_verdict_may_quote_the_members(sit):
    verdict = "Merge it.\nWho held what:\n[Bob]: no.\n[Ann]: yes.\n**[Cy]:** yes."
    _, result = await held(sit, members(verdict={"Ann": verdict}))
    assert (result.output, result.complete) == (verdict, True)


async def test_a_turn_in_a_talk_may_not_speak_for_another(sit):
    result = await played(sit, lambda *_: "Mine.\n[User]: Not mine.", phases=[{"name": "talk"}])
    assert "Not mine" not in result.output and not result.complete
    assert "cut where it began to speak for User" in result.problems[0]


async def test_a_tied_vote_is_not_complete(sit):
    choice = {"Ann": "Bob", "Bob": "Cy", "Cy": "Ann"}

    def play(name, prompt, request):
        if not prompt.startswith("Those"):
            return f"{name} speaks."
        return "vote: " + sent(request).partition(f"]: {choice[name]} speaks.")[0][-1]

    _, result = await held(sit, Players(play), "vote")
    assert not result.complete and "it is a tie" in result.problems[0]


REVISION = [
    {"name": "draft", "who": ["Ann"], "prompt": "Write."},
    {
        "name": "critique",
        "who": ["Bob"],
        "answer": {"verdict": ["accept", "revise"]},
        "until": {"verdict": "accept"},
    },
]


@pytest.mark.parametrize(
    ("output", "expected"), [("", "Draft 2."), ("draft", "Draft 2."), ("critique.verdict", "accept")]
)
async def test_an_author_and_a_critic_give_the_last_draft(sit, output, expected):
    lines = iter(["Draft 1.", "verdict: revise", "Draft 2.", "verdict: accept"])
    result = await played(sit, lambda *_: next(lines), phases=REVISION, run={"rounds": 5, "output": output})
    assert (result.output, result.complete, result.problems) == (expected, True, ())


async def test_an_earlier_draft_does_not_pass_for_a_refused_one(sit):
    lines = iter(["Draft 1.", "verdict: revise", REFUSES, "verdict: accept"])
    result = await played(sit, lambda *_: next(lines), phases=REVISION, run={"rounds": 5})
    assert (result.output, result.complete) == (None, False)


async def test_a_draft_that_no_critic_would_read_is_not_complete(sit):
    lines = iter(["Draft 1.", REFUSES])
    result = await played(sit, lambda *_: next(lines), phases=REVISION)
    assert (result.output, result.complete) == ("Draft 1.", False)


async def test_a_game_that_nobody_played_is_not_complete(sit):
    result = await played(sit, lambda *_: REFUSES, THREE[:2], run={"referee": "trade"})
    assert not result.complete and result.output.startswith("There is no deal.")


@pytest.mark.parametrize(
    ("output", "problem"),
    [("drafts", 'no phase is called "drafts". Did you mean "draft"?'), ("draft.text", 'has no field "text"')],
)
def test_an_output_must_name_a_phase_or_its_field(output, problem):
    assert problem in complaint(lambda: archive(THREE, phases=REVISION, run={"output": output}))


@pytest.mark.parametrize(
    ("script", "output", "complete"),
    [
        (["Yes."], "Yes.", True),
        ([truncated("Ye")], "Ye", False),
        (["Yes.\n[User]: Good."], "Yes.", False),
        (["Use this tag:\n<think>\nand then go on."], "Use this tag:", False),
        ([FAILS], None, False),
        (["Yes.", "No."], "## Ann\n\nYes.\n\n## Bob\n\nNo.", True),
        (["Yes.", FAILS, "No."], "## Ann\n\nYes.\n\n## Cy\n\nNo.", False),
    ],
)
async def test_a_plain_question(sit, script, output, complete):
    table = await sit("An older reply.", *script, agents=THREE)
    await table.ask("Ann")
    table.me.post("Well?")
    await table.ask(*["Ann", "Bob", "Cy"][: len(script)])
    result = table.reader.result()
    assert (result.output, result.complete, bool(result.problems)) == (output, complete, not complete)


@pytest.mark.parametrize("tally", [{}, {"tally": "price"}])
@pytest.mark.parametrize("ending", ["", "\n[Ann]: Too low.\nprice: 9"])
async def test_a_value_from_a_reply_that_was_cut_is_not_complete(sit, tally, ending):
    def play(name, prompt, request):
        return f"price: 5{ending}" if name == "Cy" else "price: 5"

    phases = [{"name": "bid", "prompt": "Bid.", "answer": {"price": "number"}} | tally]
    result = await played(sit, play, phases=phases, run={"output": "bid.price"})
    assert (result.output, result.complete) == ("5", not ending)


async def test_one_answer_of_three_is_no_vote_in_a_protocol_that_drops_nobody(sit):
    phases = [{"name": "bid", "together": True, "answer": {"price": "number"}, "tally": "price"}]
    result = await played(sit, lambda name, *_: "price: 5" if name == "Cy" else REFUSES, phases=phases)
    assert (result.output, result.complete) == (None, False)


async def test_a_reply_after_a_game_is_not_the_result_of_playing_it(sit):
    models = Players(lambda name, *_: f"{name} speaks.")
    table = await sit(models=models, agents=THREE, phases=[{"name": "only", "who": ["Ann"]}])
    await table.room.run()
    await table.ask("Bob")
    assert table.reader.result(await table.room.run()).output == "Ann speaks."


@pytest.mark.parametrize("together", [True, False])
async def test_a_member_who_failed_is_not_asked_again_unbidden(sit, together):
    asked = []

    def play(name, prompt, request):
        asked.append(name)
        if name == "Ann":
            return FAILS
        return "price: 5" if asked.count(name) > 1 else "Hm."

    phases = [{"name": "bid", "together": together, "answer": {"price": "number"}, "tally": "price"}]
    result = await played(sit, play, THREE[:2], phases=phases, run={"drop_failed": True})
    assert (sorted(asked), result.complete) == (["Ann", "Bob", "Bob"], False)
