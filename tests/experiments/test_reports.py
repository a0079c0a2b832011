import csv
import io
import json
from html.parser import HTMLParser

import pytest

from tests.support.fake_vendors import Fail

HOSTILE = "=1+1 <script>x</script> [/INST] \x1b]0;x\x07"


@pytest.fixture
def swept(bench, fake):
    judges = [bench.judge(), bench.judge(name="turns", scale=[-5, 5])]
    table = {"repeats": 2, "concurrency": 1, "vary": {"tone": ["kind", HOSTILE]}, "judges": judges}
    bench.write(title=HOSTILE, premise="{{tone}}", run={"turns": 1}, sweep=table)
    fake.say("One two.", "yes", "-2", HOSTILE, f"Reason: {HOSTILE}\nAnswer: no", "?")
    fake.say("One two three four.", "no", "4", Fail(400))
    fake.answer = lambda request: Fail(400)


def test_the_table_has_each_conditions_figures_and_a_failure_sets_the_exit_code(bench, swept):
    code, text = bench.command()
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert code == 1 and "\x1b" not in text
    assert "3 of 4 runs finished · 1 failed · $0" in lines
    assert "kind 2 0 1.0 turns 2 Ann 3, Bob 0 $0" in lines
    assert "Model-judged by lab/judge. Shares with 95% Wilson intervals." in lines
    assert "kind yes ██████████·········· 50% [9%, 91%] 1/2" in lines
    assert "kind mean ████████████········ 1.0 [-37.1, 39.1] n=2" in lines
    assert lines[-1].endswith("nothing to score 1 unusable")


@pytest.mark.parametrize("form", ["table", "html"])
def test_a_report_credits_no_model_before_it_says_that_the_model_flag_replaced_it(bench, fake, form):
    table = {"vary": {"m": ["no/a", "no/b"]}, "scores": [{"name": "n", "answer": "result"}]}
    bench.write(model="{{m}}", run={"turns": 1}, sweep=table)
    fake.answer = lambda request: "result: 3"
    text = bench.command("--model", "lab/one", "--format", form)[1]
    assert text.index("Every model is lab/one") < text.index("no/a")


def test_a_narrow_terminal_gets_numbered_conditions(bench, swept, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    lines = bench.command()[1].splitlines()
    assert "1  kind" in lines and max(map(len, lines)) <= 80


def test_csv_has_a_row_a_run_and_no_formula(bench, swept):
    rows = list(csv.DictReader(io.StringIO(bench.command("--format", "csv")[1])))
    assert [(row["state"], row["deal"], row["turns_"]) for row in rows] == [
        ("finished", "yes", "-2"),
        ("finished", "no", "4"),
        ("finished", "no", ""),
        ("failed", "", ""),
    ]
    assert (rows[1]["turns"], rows[1]["words_Ann"], rows[2]["turns_reason"]) == ("1", "4", "?")
    assert rows[2]["tone"].startswith("'=1+1") and rows[2]["deal_reason"].startswith("'=1+1")


def test_jsonl_is_exact(bench, swept):
    lines = [json.loads(line) for line in bench.command("--format", "jsonl")[1].splitlines()]
    assert [line["type"] for line in lines] == ["run"] * 4 + ["condition"] * 2
    assert lines[2]["condition"] == {"tone": HOSTILE}
    assert (
        lines[2]["verdicts"]["deal"]["reason"] == "=1+1 <script>x</script> [/INST] ]0;x"
    )  # no control codes
    assert lines[4]["judges"]["deal"]["estimates"]["yes"]["interval"] == pytest.approx(
        [0.0945, 0.9055], abs=1e-4
    )
    assert "400" in lines[3]["error"]


def test_the_page_holds_charts_and_transcripts_and_text_stays_text(bench, swept):
    tags, parser, page = [], HTMLParser(), bench.command("--format", "html")[1]
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(page)
    assert not [tag for tag, found in tags if tag in ("script", "link") or "src" in found]
    assert [found["width"] for tag, found in tags if tag == "rect"][:3] == ["50.0%", "0.0%", "60.0%"]
    assert "One two three four." in page and "&lt;script&gt;" in page and "\x1b" not in page


@pytest.mark.slow
def test_a_dry_run_counts_what_is_left_and_sends_nothing(bench, fake):
    table = {"repeats": 3, "vary": {"n": [2, 4]}, "judges": [bench.judge()]}
    bench.write(run={"turns": "{{n}}", "order": "moderator"}, sweep=table)
    code, text = bench.command("--dry-run")
    assert (code, fake.requests) == (0, [])
    assert "2 conditions × 3 repeats = 6 runs." in text
    assert "At most 42 requests (18 replies, 18 moderator's choices, 6 verdicts)" in text
    assert bench.command()[0] == 0 and len(fake.requests) == 42
    assert "At most 0 requests" in bench.command("--dry-run")[1]
