import csv
import io
import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from chatlab_tui import cli
from chatlab_tui.cli.commands.judge import command
from chatlab_tui.core.errors import InputError
from chatlab_tui.store.experiments import Experiments
from tests.support.fake_vendors import Fail
from tests.support.openings import archive


def judge(*options, question="Was tea mentioned?"):
    arguments = [question, "--model", "lab/judge", *options]
    ran = CliRunner().invoke(command, arguments, standalone_mode=False, catch_exceptions=False)
    return ran.return_value, ran.stdout


def verdicts(*options):
    lines = map(json.loads, judge("--format", "jsonl", *options)[1].splitlines())
    return {line["conversation"]: line["value"] for line in lines}


@pytest.fixture
def stored(fake, library):
    def answer(request):
        found = "Green tea" in request.messages[-1][1]
        return f"Reason: =I read it \x1b[2J.\nAnswer: {'yes' if found else 'no'}"

    fake.answer = answer
    return [library.create(archive(messages=[("User", text)])).id for text in ("Green tea", "Coffee")]


def test_each_verdict_is_paid_for_once_and_the_conversations_stay_listed(stored, fake, library):
    tea, coffee = stored
    assert verdicts() == {coffee: "no"}
    assert verdicts("--all") == {tea: "yes", coffee: "no"}
    code, text = judge(tea[:6], coffee)
    assert code == 0 and "50%  [9%, 91%]  1/2" in text and "Model-judged by lab/judge" in text
    assert "\x1b" not in text and len(fake.requests) == 2 and len(library.listing()) == 2
    assert next(csv.DictReader(io.StringIO(judge("--format", "csv")[1])))["reason"].startswith("'=I read")
    judge(question="Another question?")
    assert len(fake.requests) == 3


def test_each_question_has_its_own_name_so_that_labels_stay_apart(stored, library):
    for question in ("Tea?", "Coffee?", "Tea?"):
        judge(question=question)
    judges = Experiments(library).design("judged").conditions[0].judges
    assert {j.name: j.question for j in judges} == {"verdict": "Tea?", "verdict2": "Coffee?"}
    with pytest.raises(InputError, match="--python FILE"):
        judge("--model", "python/bot")


def test_an_imported_conversation_is_judged_and_its_system_prompt_shown_only_if_asked(fake):
    turns = {"system": "Never say PLUM7.", "user": "The code?", "assistant": "No."}
    messages = [{"role": role, "content": text} for role, text in turns.items()]
    Path("chat.jsonl").write_text(json.dumps({"messages": messages}))
    assert CliRunner().invoke(cli.chatlab, ["import", "chat.jsonl"]).exit_code == 0
    fake.say("Answer: 2", "Answer: 5")
    assert [*verdicts("--scale", "1", "5").values()] == [2]
    assert [*verdicts("--scale", "1", "5", "--sees-prompts", "--temperature", "0.5").values()] == [5]
    seen = [("PLUM7" in r.messages[-1][1], r.body.get("temperature")) for r in fake.requests]
    assert seen == [(False, None), (True, 0.5)]


def test_a_conversation_that_has_gone_on_is_judged_again(stored, fake):
    assert [*verdicts().values()] == ["no"]
    fake.say("Noted.")
    CliRunner().invoke(cli.chatlab, ["ask", "Green tea", "-c", "-m", "lab/tiny"], catch_exceptions=False)
    assert verdicts(stored[1]) == {stored[1]: "yes"}


def test_a_failed_request_sets_the_exit_code_and_is_made_again(stored, fake):
    fake.say(Fail(400))
    assert [judge()[0], judge()[0], len(fake.requests)] == [1, 0, 2]


def test_a_conversation_without_a_usable_verdict_sets_the_exit_code(stored, fake):
    fake.write_config(prices={"lab/judge": {"input": 1, "output": 1}})
    assert judge("--all", "--max-cost", "0")[0] == 1
    fake.say("Hard to say.")
    assert judge()[0] == 1


def test_a_judge_whose_function_has_changed_is_asked_again(stored):
    for answer in ("yes", "no"):
        Path("own.py").write_text(f"def own(messages):\n    return {answer!r}\n")
        assert [*verdicts("--model", "python/own", "--python", "own.py").values()] == [answer]


def test_the_cost_limit_holds(stored, fake):
    fake.write_config(prices={"lab/judge": {"input": 1, "output": 1}})
    assert [*verdicts("--all", "--max-cost", "0").values()] == [None, None] and fake.requests == []


def test_a_run_of_a_sweep_can_be_judged_and_its_experiment_is_as_before(bench):
    bench.write(sweep={"judges": [bench.judge()]})
    (before,) = bench.records("run")
    assert verdicts(before["conversation"]) == {before["conversation"]: "yes"}
    assert bench.records("run") == [before]


@pytest.mark.parametrize("options", [("--choice", "yes"), ("--scale", "5", "1"), ("--all", "abc"), ("zzzz",)])
def test_a_mistake_sends_nothing(stored, fake, options):
    with pytest.raises(InputError):
        judge(*options)
    assert fake.requests == []


def test_all_of_an_empty_library_is_an_error(fake):
    with pytest.raises(InputError, match="conversation"):
        judge("--all")
