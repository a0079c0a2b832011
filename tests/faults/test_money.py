"""What chatlab reports is what the server billed, and a limit is passed by one reply at most."""

import json
import math
import random
import re
import subprocess
import threading
from pathlib import Path

import pytest
import tomli_w

import chatlab_tui
from chatlab_tui.app.lab import Lab
from chatlab_tui.app.session import Session
from chatlab_tui.config.config import Config
from chatlab_tui.core.commands import Ask, WhatIf
from chatlab_tui.core.game_types import GameProtocol, Phase
from chatlab_tui.core.requests import Profile
from chatlab_tui.core.running.unpriced import unpriced_warnings
from chatlab_tui.core.usage import DEFAULT_CEILING, Spend
from chatlab_tui.files.reading import from_text
from chatlab_tui.providers.prices import bills_unseen
from tests.support.fake_vendors import CUT, MODELS, STALL, VENDORS, Answer, Call, Fail, Raw, Tokens
from tests.support.fake_vendors.script import sentence
from tests.support.scripted import Scripted
from tests.support.terminal import CHATLAB, Terminal, chatlab
from tests.support.tooling import helper, notes
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

PRICES = {model: {"input": 1.0, "output": 10.0} for model in MODELS.values()}
CAST = [{"name": vendor.title(), "model": MODELS[vendor]} for vendor in VENDORS]


class Till:
    """Answers with random sizes and faults, and keeps the bill."""

    def __init__(self, fake, seed, faults=0.3, sizes=(50, 4000), cuts=False):
        self.dice, self.faults, self.sizes, self.cuts, self.bills = (
            random.Random(seed),
            faults,
            sizes,
            cuts,
            [],
        )
        fake.answer, fake.pace = self.answer, 0.001
        fake.write_config(prices=PRICES)

    def answer(self, request):
        dice, text = self.dice, sentence(len(self.bills))
        fault = (
            dice.choice(["429", "500", "empty", "length", "refusal"]) if dice.random() < self.faults else ""
        )
        if fault.isdigit():
            return Fail(int(fault), retry_after=0)
        if self.cuts and dice.random() < 0.4:
            text, size = "word " * 700, 875
            self.bills.append((request.tokens + 10 * size) / 1e6)
            return Answer([text, CUT], usage=Tokens(request.tokens, 0))
        size = dice.randint(*self.sizes)
        self.bills.append((request.tokens + 10 * size) / 1e6)
        finish = fault if fault in ("length", "refusal") else "stop"
        if request.tools and dice.random() < 0.7:
            text = [Call("list_files")]
        return Answer("" if fault == "empty" else text, finish, Tokens(request.tokens, size))

    def check(self, reported, limit):
        billed = sum(self.bills)
        # Of a reply that breaks off, only an estimate can be had.
        assert reported.cost == pytest.approx(billed, rel=0.15 if reported.usage.estimated else 1e-9)
        assert reported.requests == len(self.bills) and not reported.unpriced
        assert billed <= limit + max(self.bills)


def write_scenario(cast=CAST, **rules):
    scenario = {"agents": cast, "run": {"turns": 400, "stop_on_loop": False} | rules}
    Path("s.toml").write_text(tomli_w.dumps(scenario | {"messages": [{"speaker": "User", "text": "Begin."}]}))


def reported():
    """What the latest conversation has spent, by its store."""
    return sum(Lab().library.open().spend().values(), Spend())


async def play(work, flag=None, **scenario):
    write_scenario(**scenario)
    session = Session(lab := Lab(max_cost=flag))
    conversation = await session.start(lab.from_scenario("s.toml"))
    try:
        await work(conversation)
        return sum(conversation.reader.spend().values(), Spend())
    finally:
        await session.end()


async def run_to_the_limit(conversation):
    while (stopped := await conversation.run()).reason == "error":
        pass
    assert stopped.reason == "cost"
    return stopped


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("order", ["round-robin", "parallel", "moderator"])
async def test_a_run(fake, order, seed):
    till = Till(fake, seed, cuts=bool(seed))
    till.check(await play(run_to_the_limit, order=order, max_cost=0.25), 0.25)


@pytest.mark.parametrize("order", ["round-robin", "parallel"])
async def test_a_run_with_tools(fake, order):
    async def read_to_the_limit(conversation):
        conversation.open_folder(str(Path.cwd()))
        await run_to_the_limit(conversation)

    till = Till(fake, 0)
    till.check(await play(read_to_the_limit, order=order, max_cost=0.5), 0.5)
    assert any(request.results for request in fake.requests)


@pytest.mark.parametrize("seed", range(2))
async def test_a_game_with_a_file_and_summaries(fake, seed):
    async def vote_to_the_limit(conversation):
        conversation.editor.post("The motion.", files=[from_text("Tea for all.", "motion.txt")])
        for agent in conversation.reader.setup.agents:
            conversation.editor.change_speaker(agent.id, context_tokens=1000)
        phase = Phase(name="vote", together=True, answer={"vote": ("yes", "no")}, tally="vote")
        conversation.begin(GameProtocol(phases=(phase,), rounds=400))
        await run_to_the_limit(conversation)

    till = Till(fake, seed, faults=0.1)
    till.check(await play(vote_to_the_limit, memory="summary", max_cost=4), 4)
    assert any("You keep the record" in request.system for request in fake.requests)


@pytest.mark.parametrize("limit", [0.001, 0.3])
async def test_a_what_if(fake, limit):
    async def explore(conversation):
        conversation.send(WhatIf(message=1, turns=20, times=8))
        await conversation.idle()

    till = Till(fake, 1)
    till.check(spend := await play(explore, order="parallel", max_cost=limit), limit)
    assert spend.cost >= limit - 0.001


@pytest.mark.parametrize("seed", range(2))
async def test_a_sweep(bench, fake, seed):
    till, judge = Till(fake, seed, cuts=bool(seed)), bench.judge(model=MODELS["anthropic"])
    sweep = {"repeats": 200, "concurrency": 200, "max_cost": 1, "judges": [judge]}
    bench.write(agents=CAST, run={"turns": 4, "order": "parallel" if seed else "moderator"}, sweep=sweep)
    till.check((await bench.sweep()).spend, 1)
    assert bench.ending == "cost"


async def test_a_sweep_spends_its_limit_on_runs_that_finish(bench, fake):
    till = Till(fake, 0, faults=0, sizes=(4000, 4000))
    bench.write(agents=CAST, run={"turns": 4}, sweep={"repeats": 200, "concurrency": 200, "max_cost": 1})
    till.check((results := await bench.sweep()).spend, 1)
    assert results.finished == 6


@pytest.mark.parametrize("rules", [{}, {"max_cost": 100}])
async def test_no_file_lifts_the_ceiling(bench, fake, rules):
    till = Till(fake, 0, faults=0)
    fake.write_config(prices=PRICES, cost_ceiling=0.1)
    till.check(await play(run_to_the_limit, **rules), 0.1)
    till.bills.clear()
    bench.write(agents=CAST, sweep={"repeats": 50} | rules)
    till.check((await bench.sweep()).spend, 0.1)
    assert "cost_ceiling" in bench.warnings[-1]


async def test_the_configs_own_limit_serves_a_scenario_that_sets_none(fake):
    till = Till(fake, 0, faults=0)
    fake.write_config(prices=PRICES, run={"max_cost": 0.1})
    till.check(await play(run_to_the_limit), 0.1)


async def test_a_limit_holds_where_only_bills_tell_the_price(bench, fake):
    def answer(request):
        tokens = 4000 if "long" in request.system else 8
        usage = {"prompt_tokens": 20, "completion_tokens": tokens, "cost": tokens * 1.25e-5}
        return Answer(
            [sentence(len(fake.requests)), 0.02, Raw(f"data: {json.dumps({'usage': usage})}\n\n".encode())],
            usage=None,
        )

    fake.answer = answer
    fake.write_config(providers={"lab": fake.providers()["lab"] | {"api_key_env": "OPENAI_API_KEY"}})
    sweep = {"repeats": 30, "concurrency": 60, "max_cost": 0.1, "vary": {"size": ["short", "long"]}}
    bench.write(agents=[{"name": "Ann", "system": "{{size}}", "max_tokens": 4000}], sweep=sweep)
    assert 0.1 <= (await bench.sweep()).spend.cost <= 0.15


async def test_a_limit_that_is_far_off_lets_new_conditions_run_side_by_side(bench, fake):
    till, crowd = Till(fake, 0, faults=0, sizes=(20, 20)), threading.Barrier(7, timeout=20)

    def answer(request):
        if "first" not in request.system:
            crowd.wait()
        return till.answer(request)

    fake.answer, names = answer, ["first", *"bcdefgh"]
    cast = [{"name": "Ann", "model": MODELS["openai"], "system": "{{name}}", "max_tokens": 4000}]
    bench.write(agents=cast, run={"turns": 4}, sweep={"max_cost": 0.5, "vary": {"name": names}})
    assert (await bench.sweep()).finished == 8 and not crowd.broken


async def test_a_runs_clock_stands_while_its_sweep_keeps_it_waiting(bench, fake):
    fake.write_config(providers=fake.providers(concurrency=1))
    fake.say([1.5, "Slow."])
    bench.write(run={"turns": 1, "max_seconds": 1.2}, sweep={"repeats": 4, "concurrency": 4})
    assert (await bench.sweep()).groups[0].stops == {"turns": 3, "time": 1}


# The ceiling, and --max-cost

COSTLY = (20_000, 40_000)  # tokens, so that a few replies pass $5


@pytest.mark.parametrize(
    ("config", "flag", "rules", "limit", "by_ceiling"),
    [
        ({}, None, {}, 5, True),
        ({}, None, {"max_cost": 100}, 5, True),
        ({}, None, {"max_cost": 5}, 5, False),
        ({"cost_ceiling": 1}, None, {}, 1, True),
        ({"cost_ceiling": 1}, 7, {}, 7, False),
        ({}, 7, {"max_cost": 100}, 7, False),
        ({}, 7, {"max_cost": 2}, 2, False),
        ({"cost_ceiling": math.inf}, None, {"max_cost": 7}, 7, False),
    ],
)
async def test_which_limit_holds(fake, config, flag, rules, limit, by_ceiling):
    async def work(conversation):
        stopped = await run_to_the_limit(conversation)
        assert stopped.by_ceiling == by_ceiling
        assert "--max-cost" in stopped.detail or not by_ceiling

    till = Till(fake, limit, sizes=COSTLY)
    fake.write_config(prices=PRICES, **config)
    till.check(spend := await play(work, flag, turns=1_000_000, **rules), limit)
    assert spend.cost > limit - 0.01


def test_a_sweep_that_the_ceiling_stops_fails_and_one_that_its_flag_stops_does_not(bench, fake):
    till = Till(fake, 0, faults=0, sizes=COSTLY)
    bench.write(agents=CAST, sweep={"repeats": 1000})
    assert bench.command()[0] == 1
    till.check(bench.results().spend, 5)
    assert bench.command("--max-cost", "7")[0] == 0
    till.check(spend := bench.results().spend, 7)
    assert spend.cost > 6


def test_judging_that_a_limit_stops_has_no_verdicts_and_fails(fake):
    fake.write_config(prices=PRICES, cost_ceiling=0)
    write_scenario()
    list(chatlab_tui.run("s.toml", turns=0))
    judging = ("judge", "Polite?", "--model", MODELS["openai"])
    stopped = chatlab(*judging)
    assert stopped.returncode == 1 and "--max-cost" in stopped.stderr
    assert (chatlab(*judging, "--max-cost", "0").returncode, fake.requests) == (1, [])


def test_the_flag_on_the_command_line(fake):
    till = Till(fake, 0, faults=0, sizes=COSTLY)
    write_scenario()
    assert chatlab("run", "s.toml", "--max-cost", "nan").returncode == 2
    fake.write_config(prices=PRICES, default_model=MODELS["openai"])
    assert "cost limit" in chatlab("doctor", "--live", "--max-cost", "0").stdout
    assert chatlab("--max-cost", "0.1", "run", "s.toml").returncode == 0
    assert len([request for request in fake.requests if "Begin." in str(request.messages)]) == 1
    till.bills.clear()
    stopped = chatlab("run", "s.toml")
    assert stopped.returncode == 1 and "--max-cost" in stopped.stderr
    till.check(reported(), 5)


def test_the_api_takes_a_limit(bench, fake):
    till = Till(fake, 0, faults=0)
    write_scenario()
    assert list(chatlab_tui.run("s.toml", max_cost=0.1))[-1].reason == "cost"
    till.check(reported(), 0.1)
    till.bills.clear()
    bench.write(agents=CAST, sweep={"repeats": 50})
    assert list(chatlab_tui.sweep(bench.path, max_cost=0.1))[-1].reason == "cost"
    till.check(bench.results().spend, 0.1)
    till.bills.clear()
    with chatlab_tui.Room("s.toml", max_cost=0.1) as room:
        room.run(400)
    assert 0 < sum(till.bills) <= 0.1 + max(till.bills)
    for bad in (-1, math.nan, "1"):
        with pytest.raises(chatlab_tui.InputError, match="max_cost"):
            chatlab_tui.run("s.toml", max_cost=bad)


@pytest.mark.parametrize("config", [{}, {"cost_ceiling": math.inf}])
def test_the_flag_survives_detach(fake, config):
    till, gate = Till(fake, 0, faults=0, sizes=(4000, 4000)), threading.Event()
    fake.write_config(prices=PRICES, agents=CAST, run={"stop_on_loop": False}, **config)
    fake.say(Answer(["Half", gate], usage=Tokens(0, 1)))
    with Terminal("--max-cost", "0.1") as terminal:
        terminal.shows("[Openai]")
        terminal.type("/run 20", "enter")
        terminal.shows("Half")
        terminal.type("/detach", "enter")
        terminal.shows("Finishing the reply")
        gate.set()
        terminal.shows("The run goes on")
    wait_until(lambda: till.bills and not Lab().library.running())
    assert len(till.bills) == 3


async def test_the_default_ceiling_lets_unpriced_models_answer_together_and_in_silence(bench, fake):
    def answer(request):
        crowd.wait()
        return sentence(len(fake.requests))

    fake.answer, crowd = answer, threading.Barrier(6, timeout=20)
    fake.write_config(providers={"lab": fake.providers()["lab"] | {"api_key_env": "OPENAI_API_KEY"}})
    bench.write(run={"turns": 2, "order": "parallel"}, sweep={"repeats": 3})
    results = await bench.sweep()
    assert (results.finished, results.spend.unpriced, bench.warnings) == (3, 6, [])


async def test_the_default_ceiling_names_a_vendors_model_that_it_cannot_count(fake):
    assert bills_unseen(Config(), "anthropic") and not bills_unseen(Config(), "ollama")
    assert not bills_unseen(Lab().config, "anthropic")  # which is a server on this machine
    models = Scripted(profile=Profile(uncounted=True))
    assert "cannot count a/b" in (await unpriced_warnings(models, ["a/b"], DEFAULT_CEILING))[0]


# Large inputs and long replies


def test_a_question_whose_input_passes_the_limit_is_not_sent(fake):
    fake.write_config(prices={"lab/tiny": {"input": 3, "output": 15}}, cost_ceiling=0.1)
    asking, text = ("ask", "Sum up", "-m", "lab/tiny"), "some words\n" * 109_100
    refused = chatlab(*asking, input=text)
    assert (refused.returncode, fake.requests) == (1, [])
    assert "about $1.00" in refused.stderr and "--max-cost" in refused.stderr
    assert chatlab(*asking, "--max-cost", "2", input=text).returncode == 0


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("order", ["round-robin", "parallel"])
async def test_input_never_passes_the_limit(fake, order, seed):
    async def work(conversation):
        text = "some words\n" * till.dice.randint(10_000, 20_000)
        conversation.editor.post("Read this.", files=[from_text(text, "long.txt")])
        await run_to_the_limit(conversation)

    till = Till(fake, seed, sizes=(1, 1))
    till.check(await play(work, order=order, max_cost=0.25), 0.25)
    assert 0.15 < sum(till.bills) <= 0.25


async def test_a_reply_that_runs_on_is_stopped_at_the_limit(fake):
    async def work(conversation):
        await conversation.ask_all([conversation.reader.setup.agents[0].id])
        (reply,) = conversation.reader.before(None, 1)
        assert reply.status == "stopped" and "--max-cost" in reply.generation.notice

    fake.write_config(prices=PRICES, cost_ceiling=0.3)
    fake.say([*["word " * 1000] * 30, STALL])
    assert 0.3 < (await play(work)).cost < 0.5


# Tool loops


def loop_of(steps, till):
    """An answer that calls a tool at each of these steps, and costs a cent."""

    def answer(request):
        till.bills.append((request.tokens + 10 * 1000) / 1e6)
        text = [Call("list_files")] if len(request.results) < steps else sentence(len(till.bills))
        return Answer(text, usage=Tokens(request.tokens, 1000))

    return answer


def write_tool_sweep(bench, **sweep):
    cast = [{"name": "Ann", "model": MODELS["openai"], "max_tokens": 1000, "tools": ["files"]}]
    bench.write(agents=cast, run={"turns": 1}, sweep={"repeats": 8, "concurrency": 8} | sweep)


def test_a_dry_run_bounds_the_requests_of_tool_loops(bench, fake):
    fake.answer = loop_of(1000, Till(fake, 0))
    write_tool_sweep(bench, repeats=2)
    assert "At most 40 requests" in bench.command("--folder", ".", "--dry-run")[1]
    bench.command("--folder", ".")
    assert len(fake.requests) == 40


def test_a_dry_run_bounds_the_requests_for_summaries(bench, fake):
    fake.answer = lambda request: " ".join(sentence(len(fake.requests) + n) for n in range(20))
    cast = [{"name": name, "context_tokens": 1000} for name in ("Ann", "Bob")]
    bench.write(agents=cast, run={"turns": 12, "memory": "summary"})
    bound = int(re.search(r"At most (\d+) requests", bench.command("--dry-run")[1])[1])
    bench.command()
    assert 12 < len(fake.requests) <= bound


def test_under_a_tight_limit_every_tool_loop_that_begins_finishes(bench, fake):
    fake.answer = loop_of(9, till := Till(fake, 0))
    write_tool_sweep(bench, max_cost=0.37)
    assert len(bench.records("run", "--folder", ".")) == 3
    assert len(till.bills) == 30


@pytest.mark.parametrize("seed", range(2))
def test_after_kill_9_in_a_tool_loop_what_is_reported_was_billed(fake, seed):
    till, hung = Till(fake, seed), threading.Event()
    last, loop = till.dice.randint(3, 15), loop_of(9, till)

    def answer(request):
        if len(till.bills) < last:
            return loop(request)
        hung.set()
        return [STALL]

    fake.answer = answer
    write_scenario(CAST[:1])
    with subprocess.Popen([CHATLAB, "run", "s.toml", "--folder", "."], stdin=-3, stdout=-3) as victim:
        wait_until(hung.is_set)
        victim.kill()
    till.check(reported(), 5)
    assert Lab().library.open().ownership.activity().run.cost == pytest.approx(sum(till.bills))


# Coding agents


def coder(fake, **env):
    program = helper("spending_agent", kind="acp", env=env)
    fake.write_config(providers={"coder": program}, allow_tools=["coder"], cost_ceiling=0.5)
    return [{"name": name, "model": "coder/default"} for name in ("Ann", "Bob")]


@pytest.mark.parametrize("order", ["round-robin", "parallel"])
async def test_a_coding_agent_is_stopped_when_it_passes_the_limit(fake, order):
    spend = await play(run_to_the_limit, cast=coder(fake, STEP="0.2"), order=order)
    assert spend.cost == pytest.approx(0.6)
    assert sum(map(float, notes())) < 1.5  # on a busy machine, it may take a step before it hears


async def test_a_coding_agent_that_passes_the_limit_as_it_ends_has_finished(fake):
    async def work(conversation):
        conversation.send(Ask((conversation.reader.setup.agents[0].id,)))
        await conversation.idle()
        assert conversation.reader.before(None, 1)[0].status == "complete"

    assert (await play(work, cast=coder(fake, STEP="2", STEPS="1"))).cost == 2
