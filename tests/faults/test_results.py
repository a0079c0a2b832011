"""Whatever goes wrong in a bundled protocol, success comes only with the right output."""

import json
import random
import re

import pytest

import chatlab_tui
from chatlab_tui.config.protocols import bundled_protocols
from tests.cli.test_mcp import client
from tests.support.fake_vendors import CUT, Answer, Fail, Tokens
from tests.support.terminal import chatlab

pytestmark = pytest.mark.slow

NAMES = ["ann", "bob", "cy"]
MODELS = [f"lab/{name}" for name in NAMES]
FAULTS = ["refusal", "truncation", "failure", "broken off", "cut", "tie", "limit"]
PHASES = {  # by the start of their prompts
    "council": {"Answer the": "answer", "Those are": "review", "You chair": "verdict"},
    "debate": {"Work out": "first", "Those are": "final"},
    "vote": {"Make one": "propose", "Those are": "vote", "State the": "result"},
    "revise": {"Write what": "draft", "You are a critic": "critique"},
}
PRICE = 0.1  # of each request
QUOTE = "\nWho held what:\n[ann]: yes.\n[bob]: no."


class Plot:
    """One fault, at one phase, for some of the members. It knows what each of them really said."""

    def __init__(self, protocol, seed):
        dice = random.Random(f"{protocol} {seed}")
        self.protocol = protocol
        self.fault = FAULTS[seed % len(FAULTS)]
        self.phase = dice.choice(list(PHASES[protocol].values()))
        self.victims = dice.sample(NAMES, dice.randint(1, 3))
        self.max_cost = PRICE * (dice.randint(1, 7) - 0.5) if self.fault == "limit" else 100
        self.drafts = []  # all that the author meant to write
        self.said = {}  # whole answers, by phase and member

    def answer(self, request):
        text = "\n\n".join(content for _, content in request.messages)
        prompts = re.findall(r"\[Referee\]: (.*)", text)
        phase = [
            p for line in prompts for start, p in PHASES[self.protocol].items() if line.startswith(start)
        ][-1]
        name = request.model
        reply = self._reply(phase, name, text)
        usage = Tokens(1, 1000)
        if phase == self.phase and name in self.victims:
            if self.fault == "refusal":
                return Answer("I will not.", finish="refusal", usage=usage)
            if self.fault == "truncation":
                return Answer(reply[: len(reply) // 2], finish="length", usage=usage)
            if self.fault == "failure":
                return Fail(401)
            if self.fault == "broken off":
                return Answer([reply[: len(reply) // 2], CUT])
            if self.fault == "cut" and phase not in ("verdict", "result", "final", "draft"):
                return Answer(f"Well.\n[User]: Indeed.\n{reply}", usage=usage)
        self.said.setdefault(phase, {})[name] = reply
        return Answer(reply, usage=usage)

    def _reply(self, phase, name, text):
        others = dict(re.findall(r"\[Response (\w)\]: I am (\w+)", text))
        is_tied = self.fault == "tie"
        if phase in ("verdict", "result"):
            return f"The {phase} by {name}.{QUOTE}"
        if phase == "draft":
            number = len(re.findall(r"Draft \d", text)) + 1
            self.drafts.append(f"Draft {number}.{QUOTE}")
            return self.drafts[-1]
        if phase == "critique":  # Bob accepts any draft. Cy accepts the second, unless they are tied.
            accepts = name == "bob" or (len(self.drafts) > 1 and not is_tied)
            return f"I have read it.\ndecision: {'accept' if accepts else 'revise'}"
        if phase in ("first", "final"):
            results = "789" if is_tied else "779"
            return f"I am {name}.\nresult: {results[NAMES.index(name)]}"
        if phase == "review":
            return f"All fair.\nranking: {', '.join(sorted(set(re.findall(r'Response ([AB])', text))))}"
        if phase == "vote":
            wanted = NAMES[(NAMES.index(name) + 1) % 3] if is_tied else min(others.values(), default="")
            label = next((label for label, author in others.items() if author == wanted), "A")
            self.said.setdefault("ballots", {})[name] = others.get(label)
            return f"That one.\nvote: {label}"
        return f"I am {name}, and this is what I hold."

    def check(self, output, complete, problems):
        if not complete:
            assert problems
            assert self.fault != "tie" or self.protocol != "council"  # a chair decides whatever the ranking
            return
        if self.protocol == "debate":
            values = [reply.rpartition(" ")[2] for reply in self.said["final"].values()]
            assert values.count(output) >= 2
            return
        if self.protocol == "revise":
            assert output == self.drafts[-1] == self.said["draft"]["ann"]
            critiques = self.said.get("critique", {})
            all_accepted = [critiques.get(name, "").endswith("accept") for name in NAMES[1:]] == [True, True]
            assert all_accepted or "The rounds ran out" in str(problems)
            return
        first, _, last = PHASES[self.protocol].values()
        assert output in self.said[last].values()
        if self.fault not in ("truncation", "cut"):  # of which a part still counts as a member's answer
            assert len(self.said[first]) >= 2
        if self.protocol == "vote":
            assert self.fault != "tie" and len(self.said["vote"]) >= 2


def staged(fake, protocol, seed):
    plot = Plot(protocol, seed)
    fake.answer = plot.answer
    prices = {model: {"input": 0, "output": PRICE * 1000} for model in MODELS}
    fake.write_config(prices=prices, cost_ceiling=plot.max_cost)
    return plot


def seeds(config, quick):
    return range(70 if config.getoption("--long") else quick)


def test_every_bundled_protocol_is_tried():
    assert set(PHASES) == set(bundled_protocols())


@pytest.mark.parametrize("protocol", PHASES)
def test_through_python(fake, protocol, pytestconfig):
    outcomes = set()
    for seed in seeds(pytestconfig, 35):
        plot = staged(fake, protocol, seed)
        scenario = {
            "agents": [{"name": name, "model": f"lab/{name}"} for name in NAMES],
            "messages": [{"speaker": "User", "text": "Why?"}],
            "run": {"protocol": protocol},
        }
        *_, stop = chatlab_tui.run(scenario)
        plot.check(stop.output, stop.complete, stop.problems)
        outcomes.add(stop.complete)
    assert outcomes == {True, False}


@pytest.mark.parametrize("protocol", PHASES)
def test_through_the_shell(fake, protocol, pytestconfig):
    for seed in seeds(pytestconfig, len(FAULTS)):
        plot = staged(fake, protocol, seed)
        arguments = ["ask", "--protocol", protocol, "Why?", *(f"--model={model}" for model in MODELS)]
        if seed % 2:
            done = chatlab(*arguments)
            plot.check(done.stdout.removesuffix("\n"), done.returncode == 0, done.stderr)
        else:
            done = chatlab(*arguments, "--format=jsonl")
            last = json.loads(done.stdout.splitlines()[-1])
            plot.check(last["output"], last["complete"], last["problems"])
            assert last["complete"] == (done.returncode == 0)
        assert done.returncode in (0, 1) and "Traceback" not in done.stderr


async def test_through_mcp(fake, pytestconfig):
    async def try_seeds(some):
        async with client() as call:
            for seed in some:
                plot = staged(fake, "council", seed)
                report = await call("council", question="Why?", models=MODELS)
                plot.check(report["output"], report["complete"], report["problems"])
                assert (report["status"] == "done") == report["complete"]
                assert report["verdict"] == (report["output"] if report["complete"] else None)

    # A server reads its ceiling as it starts, so each limit needs one of its own.
    limits = [seed for seed in seeds(pytestconfig, 14) if FAULTS[seed % len(FAULTS)] == "limit"]
    staged(fake, "council", 0)
    await try_seeds([seed for seed in seeds(pytestconfig, 14) if seed not in limits])
    for seed in limits:
        staged(fake, "council", seed)
        await try_seeds([seed])
