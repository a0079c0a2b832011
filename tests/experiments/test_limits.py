import asyncio
import threading
import time

import pytest

from chatlab_tui.experiments.running.throttle import RequestLimiter
from tests.support.fake_vendors import MODELS, Answer, Fail, Tokens
from tests.support.scripted import Scripted
from tests.support.waiting import until


async def test_one_budget_covers_all_runs_and_judges_and_every_later_sweep(bench):
    def write(limit):
        bench.write(sweep={"repeats": 10, "concurrency": 8, "max_cost": limit, "judges": [bench.judge()]})

    write(0.2)
    results = await bench.sweep(models := Scripted(cost=0.01))
    assert (len(models.requests), bench.ending, results.groups[0].failed) == (20, "cost", 0)
    assert results.spend.cost == pytest.approx(0.2) and "raise max_cost" in bench.warnings[-1]
    await bench.sweep(models)
    assert (len(models.requests), bench.ending) == (20, "cost")
    write(0.3)
    results = await bench.sweep(models)
    assert (len(models.requests), bench.ending, results.finished) == (30, "done", 10)
    assert all(len(texts) == 2 for texts in bench.texts(results))


async def test_real_prices_count_towards_the_budget(bench, fake):
    fake.write_config(prices={"lab/tiny": {"input": 0, "output": 1000}})
    fake.answer = lambda request: Answer("Hello.", usage=Tokens(1, 500))
    bench.write(run={"turns": 1}, sweep={"repeats": 20, "concurrency": 20, "max_cost": 2})
    assert ((await bench.sweep()).spend.cost, len(fake.requests)) == (2, 4)


async def test_a_limit_of_nothing_allows_only_what_is_free(bench):
    bench.write(sweep={"max_cost": 0})
    await bench.sweep(paid := Scripted())
    assert paid.requests == []
    assert (await bench.sweep(Scripted(cost=0))).finished == 1


async def test_a_limit_that_cannot_count_a_model_says_so_first(bench, fake):
    bench.write(sweep={"max_cost": 1, "judges": [bench.judge(model="openai/unheard-of")]})
    fake.say(lambda request: f"Warned {len(bench.warnings)} time.")
    results = await bench.sweep()
    assert "cannot count openai/unheard-of" in bench.warnings[0]
    assert bench.texts(results)[0][0] == "Warned 1 time."


@pytest.mark.slow
async def test_each_provider_has_its_own_limit_which_defaults_to_the_sweeps(bench, fake):
    fake.write_config(providers={"lab": fake.providers(concurrency=1)["lab"]})
    cast = [{"name": f"A{n}", "model": model} for n, model in enumerate(["lab/x", "openai/x"] * 3)]
    bench.write(cast, run={"turns": 6, "order": "parallel"}, sweep={"repeats": 4, "concurrency": 2})
    gate, inside, most = threading.Event(), [], {}

    def steps(request):
        inside.append(request.vendor)
        most[request.vendor] = max(most.get(request.vendor, 0), inside.count(request.vendor))
        yield from (gate, 0.01, "Hello.")
        inside.remove(request.vendor)

    fake.answer = steps
    sweeping = asyncio.create_task(bench.sweep())
    await until(lambda: len(inside) >= 3)
    gate.set()
    assert (await sweeping).finished == 4
    assert most == {"compatible": 1, "openai": 2}


async def test_a_429_holds_back_every_request_and_then_lets_fewer_through():
    gate, entries = RequestLimiter(4), []

    async def enter():
        async with gate.entered() as entered:
            entries.append(entered)
            await asyncio.Event().wait()

    async with gate.entered() as refused_at, gate.entered(), gate.entered(), gate.entered():
        assert gate.back_off(refused_at, 0.05) and gate.back_off(refused_at, 0.05)
    waiting = [asyncio.create_task(enter()) for _ in range(4)]
    await until(lambda: entries and time.monotonic() > entries[0] + 0.02)
    assert len(entries) == 2 and min(entries) >= refused_at + 0.05
    for task in waiting:
        task.cancel()


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS.values())
async def test_a_burst_of_429s_fails_no_run(bench, fake, model):
    bench.write(model=model, sweep={"repeats": 4, "concurrency": 4})
    fake.say(*[Fail(429)] * 6)
    assert ((await bench.sweep()).finished, len(fake.requests)) == (4, 14)
    assert len(bench.warnings) == 1 and "slows down" in bench.warnings[0]


@pytest.mark.slow
async def test_a_provider_that_never_relents_ends_its_runs(bench, fake):
    bench.write()
    fake.answer = lambda request: Fail(429)
    assert ((await bench.sweep()).groups[0].failed, len(fake.requests)) == (1, 7)


@pytest.mark.slow
async def test_failed_runs_end_nothing_else_and_are_never_scored(bench, fake):
    sweep = {"repeats": 12, "concurrency": 1, "vary": {"m": ["missing", "tiny"]}, "judges": [bench.judge()]}
    bench.write(model="lab/{{m}}", run={"turns": 1}, sweep=sweep)
    bad, good = (await bench.sweep()).groups
    assert (bad.finished, bad.failed, bad.pending, bad.tallies[0].scored, bad.turns) == (0, 10, 2, 0, None)
    assert (good.finished, good.tallies[0].scored) == (12, 12)
    assert len(bench.warnings) == 2 and "missing" in bench.warnings[0] and "in a row" in bench.warnings[1]
