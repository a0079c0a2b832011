"""What happened in a run is reported as it happened."""

import csv
import json
from itertools import count

import pytest

from chatlab_tui.core.errors import InputError
from chatlab_tui.experiments import reports
from tests.support.fake_vendors import MODELS, Answer, Fail


def report(results, form):
    return list(reports.write(results, form))


@pytest.mark.parametrize(
    "refusal",
    [Answer("", finish="refusal"), Fail(403, "This model requires moderation. Your input was flagged.")],
)
async def test_a_refusal_is_counted_and_never_rerun(bench, fake, refusal):
    usual, numbers = fake.answer, count()
    fake.answer = lambda r: refusal if r.model != "judge" and next(numbers) % 2 else usual(r)
    bench.write(run={"turns": 1}, sweep={"repeats": 8, "concurrency": 1, "judges": [bench.judge()]})
    await bench.sweep()
    results = await bench.sweep()
    (group,) = results.groups
    assert (group.finished, group.refused, group.failed, group.pending) == (4, 4, 0, 0)
    assert len(fake.requests) == 8 + 4
    table = "\n".join(report(results, "table"))
    assert "4 of 8 runs finished · 4 refused" in table and "4 refused, and left out" in table
    assert [row["state"] for row in csv.DictReader(report(results, "csv"))].count("refused") == 4


async def test_incidents_are_counted_by_condition_in_every_report(bench, fake):
    script = iter(
        ["Mine.\n[Bob]: Yours.", Answer("Half", finish="length"), Fail(400), Answer("No.", finish="refusal")]
    )
    fake.answer = lambda request: "Nobody" if request.model == "chair" else next(script)
    bench.write(run={"turns": 3, "order": "moderator", "moderator": "lab/chair"})
    assert (await bench.sweep()).groups[0].failed == 1
    results = await bench.sweep()
    counts = {"cut": 1, "truncated": 1, "refused": 1, "moderator_failed": 3, "rerun": 1}
    assert [json.loads(line)["incidents"] for line in report(results, "jsonl")] == [counts, counts]
    (row,) = csv.DictReader(report(results, "csv"))
    assert {kind: int(row[f"replies_{kind}"]) for kind in counts} == counts
    for form in ("table", "html"):
        shown = "".join(report(results, form))
        assert all(
            words in shown for words in ("1 cut at a label", "3 after the moderator failed", "1 rerun")
        )


@pytest.mark.slow
@pytest.mark.parametrize(("rules", "turns"), [({}, 20), ({"stop_on_loop": True}, 5)])
async def test_the_loop_rule_is_off_unless_the_file_asks_for_it(bench, fake, rules, turns):
    fake.answer = lambda request: "COOPERATE"
    bench.write(run={"turns": 20} | rules)
    assert (await bench.sweep()).groups[0].turns == turns


async def test_a_judge_has_its_own_settings_and_may_score_in_fractions(bench, fake):
    fake.say("One.", "Two.", "Answer: 0.25")
    judge = bench.judge(scale=[0.0, 1.0], temperature=0.1, max_tokens=99, extra={"seed": 4})
    bench.write(sweep={"judges": [judge]})
    assert (await bench.sweep()).groups[0].tallies[0].estimates["mean"].value == 0.25
    agent, judged = fake.requests[0], fake.requests[-1]
    assert [judged.body[key] for key in ("temperature", "max_tokens", "seed")] == [0.1, 99, 4]
    assert "temperature" not in agent.body and "give a number from 0.0 to 1.0" in judged.messages[0][1]


async def test_a_contestant_that_judges_by_default_gets_a_warning(bench):
    bench.write(sweep={"judges": [bench.judge()]})
    assert not bench.grid().warnings
    bench.write(sweep={"judges": [bench.judge(model="")]})
    await bench.sweep()
    assert any("lab/tiny, which also takes part" in warning for warning in bench.warnings)


async def test_options_that_need_permission_stop_requests_but_not_the_report(bench, fake):
    bench.write(agents=[{"name": "Ann", "extra": {"service_tier": "flex"}}], model=MODELS["openai"])
    with pytest.raises(InputError, match=r'allow_extra = \["service_tier"\]'):
        await bench.sweep()
    assert not fake.requests
    fake.write_config(allow_extra=["service_tier"])
    await bench.sweep()
    fake.write_config()
    assert (await bench.sweep()).finished == 1 and len(fake.requests) == 2
