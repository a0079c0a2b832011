"""A figure says no more than the runs show, and nothing that went wrong improves it."""

from pathlib import Path

import pytest

from chatlab_tui.core.errors import InputError
from tests.support.fake_vendors import Answer

GSM8K = "She sells 16 - 3 - 4 = <<16-3-4=9>>9 eggs.\nShe makes 9 * 2 = $<<9*2=18>>18.\n#### 18"
BOTS = """
def kind(messages):
    return "move: J"
def mean(messages):
    return "move: F"
def quitter(messages):
    if any("move: F" in message["content"] for message in messages[1:-1] if message["role"] == "user"):
        raise ValueError
    return "move: F"
def mute(messages):
    return "Hm."
"""


def questions(count, gold=4):
    return [{"question": f"Q{number}", "gold": gold} for number in range(count)]


@pytest.mark.slow
@pytest.mark.parametrize("absent", ["No idea.", Answer("", "refusal")])
@pytest.mark.parametrize("required", [8, -5])
def test_runs_with_no_value_do_not_pass_on_the_one_that_has(bench, fake, absent, required):
    bench.quiz(questions(10), scores=[{"name": "n", "answer": "result", "require": required}])
    fake.say("result: 9", *[absent] * 9)
    code, text = bench.command()
    assert code == 3 and "Every run must have a value" in " ".join(text.split())


@pytest.mark.parametrize(("unusable", "code"), [(1, 0), (2, 3), (9, 3)])
def test_an_unusable_verdict_counts_as_the_lowest_of_its_scale(bench, fake, unusable, code):
    judge = bench.judge(scale=[1, 10], require=8)
    bench.write(run={"turns": 0}, sweep={"repeats": 10, "concurrency": 1, "judges": [judge]})
    fake.say(*["Hard to say"] * unusable, *["Answer: 9"] * (10 - unusable))
    assert bench.command()[0] == code


def test_neither_a_requirement_nor_all_of_changes_a_judges_share(bench, fake):
    def figures(judge, scores=()):
        bench.quiz(questions(4), scores=list(scores), judges=[judge])
        return bench.records("condition", "--reuse")[0]["scores"]["deal"]

    fake.say("A.", "yes", "B.", "yes", "C.", "Hard to say", Answer("", "refusal"))
    plain = figures(bench.judge())
    assert (plain["mean"], plain["n"]) == (1, 2)
    assert figures(bench.judge(), [{"name": "all", "all_of": ["deal"]}]) == plain
    assert figures(bench.judge(require=0.6)) == plain
    assert bench.command("--reuse")[0] == 3


def write_tournament(bench, bots, payoffs):
    Path("bots.py").write_text(BOTS)
    models = [f"python/{name}" for name in bots]
    phase = {"name": "move", "together": True, "prompt": "Go.", "answer": {"move": ["J", "F"]}}
    bench.write(
        [{"name": "North", "model": "{{north}}"}, {"name": "South", "model": "{{south}}"}],
        {"rounds": 3, "turns": 100},
        {"vary": {"north": models, "south": models}, "scores": [{"name": "points", "points": True}]},
        phases=[phase | {"payoffs": payoffs}],
    )


@pytest.mark.slow
@pytest.mark.parametrize("offset", [0, -20])
@pytest.mark.parametrize(("faulty", "forfeits", "code"), [("quitter", 2, 1), ("mute", 4, 0)])
def test_a_crash_or_a_missed_move_counts_against_the_bot_at_fault(bench, faulty, forfeits, code, offset):
    payoffs = {"J J": [8, 8], "J F": [0, 10], "F J": [10, 0], "F F": [5, 5]}
    write_tournament(
        bench, ["kind", "mean", faulty], {moves: [p + offset for p in row] for moves, row in payoffs.items()}
    )
    standings = [s for s in bench.records("standing", "--python", "bots.py") if not s["seat"]]
    by_bot = {standing["model"].removeprefix("python/"): standing for standing in standings}
    assert standings[0] is by_bot["mean"] and by_bot["mean"]["mean"] == 3 * (10 + offset)
    assert (by_bot[faulty]["n"], by_bot[faulty]["forfeited"], by_bot["mean"]["forfeited"]) == (4, forfeits, 0)
    exit_code, text = bench.command("--report")
    assert exit_code == code and f"{forfeits} forfeited" in text and "missed moves" in text
    runs = bench.records("run", "--report")
    against_mean = {"north": "python/mean", "south": f"python/{faulty}"}
    assert [[*run["missed_moves"]] for run in runs if run["condition"] == against_mean] == [["South"]]


def test_three_rows_that_all_favour_one_condition_could_be_chance(bench, fake):
    fake.answer = lambda request: "result: 4" if request.model == "a" else "result: 5"
    bench.quiz(questions(3), "lab/{{m}}", vary={"m": ["a", "b"]})
    assert "+100 points [-42, +100] over b, which could be chance" in " ".join(bench.command()[1].split())


@pytest.mark.parametrize("otherwise", ["", "no deal"])
def test_a_tied_vote_is_a_tie_and_not_a_missing_answer(bench, fake, otherwise):
    phase = {"name": "vote", "prompt": "Go.", "answer": {"result": "number"}, "tally": "result"}
    score = {"name": "n", "answer": "result", "equals": 1, "otherwise": otherwise}
    bench.write(sweep={"scores": [score]}, phases=[phase])
    fake.say("result: 1", "result: 2")
    summary = bench.records("condition")[0]["scores"]["n"]
    assert (summary["mean"], summary["ties"], summary["missing"]) == (0, 1, 0)
    assert "(1 tied)" in bench.command()[1]


@pytest.mark.parametrize(
    "text",
    ["{{turns[0]}}", '{{row["a"]}}', "{{ turns | first }}", "{{#each turns}}", "{{.Name}}", "{{turns}"],
)
@pytest.mark.parametrize("place", ["premise", "question"])
def test_a_malformed_placeholder_is_an_error_before_any_request(bench, fake, text, place):
    texts = {"premise": "Hello.", "question": "Why?"} | {place: f"Say {text}."}
    bench.write(premise=texts["premise"], sweep={"judges": [bench.judge(question=texts["question"])]})
    for options in ((), ("--dry-run",)):
        with pytest.raises(InputError, match="is not a placeholder"):
            bench.command(*options)
    assert fake.requests == []


def test_braces_that_are_data_are_sent_as_they_stand(bench, fake):
    bench.write(
        premise='{{"a": 1}} {{1, 2}} {{open}}a[0]}} {{{n}}}', sweep={"vary": {"open": ["{{"], "n": [7]}}
    )
    assert bench.command()[0] == 0 and '{{"a": 1}} {{1, 2}} {{a[0]}} {7}' in fake.requests[0].system


def write_quiz(bench, source, kind, gold):
    phases = [{"name": "say", "prompt": "Go.", "answer": {"result": kind}}] if kind else []
    table = {"dataset": questions(1, gold), "scores": [{"name": "s", "equals": "{{gold}}"} | source]}
    bench.write(sweep=table, phases=phases, messages=[{"speaker": "User", "text": "{{question}}"}])


@pytest.mark.parametrize(
    ("source", "kind", "gold", "cause"),
    [
        ({"answer": "result"}, None, GSM8K, "#### 18.* row 1 .* several lines"),
        ({"pattern": r"Answer:\s*(.+)"}, None, GSM8K, "the pattern cannot match it"),
        ({"pattern": r"Answer:\s*(\d+)"}, None, "9 * 2 = 18 #### 18", "the pattern cannot match it"),
        ({"pattern": r"\b([A-D])\b"}, None, "Paris", "the pattern cannot match it"),
        ({"answer": "result"}, "number", "about a dozen", "not a number"),
        ({"answer": "result"}, ["A", "B"], 1, "the choices are A and B"),
        ({"answer": "result"}, None, "word " * 300, "more than 1,000 characters"),
    ],
)
def test_an_expected_value_that_no_answer_could_equal_is_an_error(bench, fake, source, kind, gold, cause):
    write_quiz(bench, source, kind, gold)
    with pytest.raises(InputError, match=cause):
        bench.command()
    assert fake.requests == []


@pytest.mark.parametrize(
    ("source", "kind", "gold"),
    [
        ({"pattern": r"price (\$\d+)"}, None, "1,000"),
        ({"pattern": r"[(](?:is )?([a-z]+)[)]"}, None, "Paris."),
        ({"pattern": r'("[^"]+")'}, None, "New York"),
        ({"pattern": r"(?s)<a>(.*)</a>"}, None, "Two\nlines"),
        ({"answer": "result"}, "number", "$1,000"),
        ({"answer": "result"}, ["Yes", "No"], "yes"),
    ],
)
def test_an_expected_value_in_another_spelling_is_no_error(bench, source, kind, gold):
    write_quiz(bench, source, kind, gold)
    assert bench.command("--dry-run")[0] == 0


def test_a_malformed_placeholder_is_named_when_it_is_the_only_one(bench):
    messages = [{"speaker": "User", "text": "{{turns[0]}}"}]
    bench.write(messages=messages, sweep={"dataset": [{"turns": "Why?"}]})
    with pytest.raises(InputError, match="is not a placeholder"):
        bench.command()


def test_one_answer_of_two_is_no_vote_and_does_not_score(bench, fake):
    phase = {"name": "vote", "prompt": "Go.", "answer": {"result": "number"}, "tally": "result"}
    bench.write(sweep={"scores": [{"name": "n", "answer": "result", "equals": 1}]}, phases=[phase])
    fake.say("result: 1", Answer("No.", "refusal"))
    summary = bench.records("condition")[0]["scores"]["n"]
    assert (summary["mean"], summary["missing"]) == (0, 1)
