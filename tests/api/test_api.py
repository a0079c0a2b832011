import subprocess
import sys
import threading
from pathlib import Path

import pytest

import chatlab_tui as chatlab
from tests.support.fake_vendors import STALL, Fail
from tests.support.waiting import wait_until


def python(code):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, timeout=90
    )


def test_importing_the_package_loads_nothing_else():
    code = "import sys, chatlab_tui; print([m for m in sys.modules if m.startswith('chatlab_tui.')])"
    assert python(code).stdout == "[]\n"
    assert all(getattr(chatlab, name) for name in chatlab.__all__)


def test_every_public_name_field_and_method_is_documented():
    page = (Path(__file__).parents[2] / "docs/python-api.md").read_text(encoding="utf-8")
    names = [*chatlab.__all__, *(name for name in vars(chatlab.Room) if not name.startswith("_"))]
    for kind in (getattr(chatlab, name) for name in chatlab.__all__):
        names += getattr(kind, "__dataclass_fields__", ())
    assert [name for name in names if f"`{name}`" not in page and f"`{name}(" not in page] == []


def test_a_run_yields_its_opening_its_replies_and_its_end(fake, library):
    fake.say("$1,400.", "DEAL")
    *messages, stop = chatlab.run("negotiation", turns=5, model="lab/tiny")
    assert [(m.speaker, m.text, m.model) for m in messages[3:]] == [
        ("Seller", "$1,400.", "lab/tiny"),
        ("Buyer", "DEAL", "lab/tiny"),
    ]
    assert messages[0].audience == ("Seller",)
    assert stop == chatlab.Stop(
        reason="phrase", detail='Buyer said "DEAL".', cost=0, output="DEAL", complete=True
    )
    assert [summary.id for summary in library.listing()] == [messages[0].conversation]


def test_a_providers_failure_is_an_event_and_bad_input_raises_at_once(fake):
    fake.say(Fail(400))
    failed, stop = chatlab.run("debate", model="lab/tiny")
    assert (failed.status, stop.reason) == ("failed", "error") and failed.error
    with pytest.raises(chatlab.InputError, match="turns"):
        chatlab.run("debate", turns=-1)
    with pytest.raises(chatlab.InputError, match="haggle"):
        chatlab.sweep("hagle")


async def test_a_sweep_works_where_a_loop_is_running_and_yields_earlier_results_again(bench, fake):
    bench.write(premise="{{n}}", sweep={"repeats": 2, "vary": {"n": [7]}, "judges": [bench.judge()]})
    first, second, condition, stop = chatlab.sweep(bench.path)
    assert (first.condition, first.state, first.turns) == ({"n": 7}, "finished", 2)
    assert (first.verdicts["deal"].value, first.verdicts["deal"].reason) == ("yes", "Fine.")
    assert condition.judges["deal"].estimates["yes"].interval == pytest.approx((0.3424, 1), abs=1e-4)
    assert stop.reason == "done"
    assert list(chatlab.sweep(bench.path))[:2] == sorted([first, second], key=lambda run: run.repeat)
    assert len(fake.requests) == 6


def test_a_break_stops_the_work_even_while_the_iterator_is_kept(bench, fake, library):
    bench.write(run={"turns": 1}, sweep={"repeats": 9, "concurrency": 1})
    fake.say("Done.", ["Half", STALL])
    events = chatlab.sweep(bench.path)
    for _ in events:
        wait_until(lambda: len(fake.requests) == 2)
        break
    assert library.running() == [] and "chatlab" not in [thread.name for thread in threading.enumerate()]
    assert (list(events), len(fake.requests), bench.results().finished) == ([], 2, 1)


@pytest.mark.slow
def test_a_script_that_ends_in_mid_run_stores_the_reply_and_exits(fake, library):
    fake.say("Done.", ["Half", STALL])
    ended = python("import chatlab_tui; events = chatlab_tui.run('debate', model='lab/x'); next(events)")
    assert ended.stderr == ""
    assert library.open().unfinished() == []
