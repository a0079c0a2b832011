"""`chatlab mcp`, driven by the official client."""

import os
import re
import sys
import threading
from contextlib import asynccontextmanager

import mcp
import pytest

from chatlab_tui.app.lab import Lab
from tests.support.fake_vendors import MODELS, STALL, Answer, Tokens
from tests.support.processes import CAST, stored
from tests.support.waiting import until

pytestmark = pytest.mark.slow


@asynccontextmanager
async def client():
    server = mcp.StdioServerParameters(
        command=sys.executable, args=["-m", "chatlab_tui", "mcp"], env=dict(os.environ)
    )
    async with mcp.Client(server) as connected:

        async def call(tool, **arguments):
            result = await connected.call_tool(tool, arguments)
            return result.content[0].text if result.is_error else result.structured_content

        yield call


def member(request):
    labels = dict.fromkeys(re.findall(r"\[Response (\w)\]", last := request.messages[-1][1]))
    return f"Fair.\nranking: {', '.join(labels)}" if labels and "ranking:" in last[-400:] else "Forty-two."


async def test_a_council_is_a_conversation(fake):
    fake.answer = member
    async with client() as call:
        report = await call(
            "council", question="Why?", models=[MODELS[v] for v in ("openai", "anthropic", "gemini")]
        )
    assert (report["status"], report["verdict"]) == ("done", "Forty-two.") and report["cost"] > 0
    assert [answer["phase"] for answer in report["answers"]] == ["answer"] * 3 + ["review"] * 3 + ["verdict"]
    assert len(report["results"]["review"]["totals"]) == 3
    assert Lab().library.open().id == report["id"] and stored()[0] == ("Why?", "complete")


async def test_long_work_is_polled_while_other_questions_go_on(fake):
    fake.write_config(agents=CAST[:1])
    fake.say([gate := threading.Event(), "Slow."], "Quick.", "Because.", ["Begun", STALL])
    async with client() as call:
        slow = await call("ask", question="One?", wait=0)
        await until(lambda: fake.requests)
        assert (slow["status"], (await call("ask", question="Two?"))["answers"][0]["text"]) == (
            "running",
            "Quick.",
        )
        gate.set()
        assert (await call("result", id=slow["id"]))["answers"][0]["text"] == "Slow."
        more = await call("ask", question="Why?", conversation=slow["id"])
        assert [answer["text"] for answer in more["answers"]] == ["Because."]
        assert fake.requests[-1].messages[1] == ("assistant", "Slow.")
        endless = await call("ask", question="Three?", wait=0)
        await until(lambda: len(fake.requests) == 4)
        assert (await call("stop", id=endless["id"]))["answers"][0]["status"] == "stopped"


async def test_the_ceiling_is_for_all_calls_together_and_bad_calls_store_nothing(fake):
    prices, bot = {"lab/tiny": {"input": 0, "output": 100_000}}, {"kind": "command", "command": ["echo"]}
    fake.write_config(agents=CAST[:1], cost_ceiling=0.15, prices=prices, providers={"bot": bot})
    fake.answer = lambda request: Answer("Yes.", usage=Tokens(100, 1))
    async with client() as call:
        assert "only with your permission" in await call("ask", question="Hi", models=["bot/x"])
        assert "no provider" in await call("ask", question="Hi", models=["nobody/x"])
        assert "empty" in await call("ask", question=" ")
        assert "no conversation" in await call("result", id="abc")
        assert not Lab().library.listing(1)
        assert [(await call("ask", question="Hi"))["status"] for _ in range(2)] == ["done", "done"]
        assert "cost ceiling of $0.15" in await call("ask", question="Hi")
    assert len(fake.requests) == 2
