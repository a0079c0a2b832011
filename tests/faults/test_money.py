"""What chatlab reports is what the server billed, and a limit is passed by one reply at most."""

import json
import random
import threading
from pathlib import Path

import pytest
import tomli_w

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.session import Session
from chatlab_tui.core.commands import WhatIf
from chatlab_tui.core.game_types import GameProtocol, Phase
from chatlab_tui.core.usage import Spend
from chatlab_tui.files.reading import from_text
from tests.support.fake_vendors import CUT, MODELS, VENDORS, Answer, Call, Fail, Raw, Tokens
from tests.support.fake_vendors.script import sentence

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


async def play(work, **rules):
    scenario = {"agents": CAST, "run": {"turns": 400, "stop_on_loop": False} | rules}
    Path("s.toml").write_text(tomli_w.dumps(scenario | {"messages": [{"speaker": "User", "text": "Begin."}]}))
    session = Session(lab := Lab())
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
