"""Every way for a vendor to fail, on every vendor: nothing is lost, and sending works again."""

import json
import time
from email.utils import formatdate
from itertools import cycle, repeat
from typing import NamedTuple

import pytest

from chatlab_tui.core.events import MessageChanged
from chatlab_tui.core.replies import call
from tests.support.asking import error_of
from tests.support.fake_vendors import CUT, MODELS, STALL, Answer, Fail, Page, Raw
from tests.support.waiting import until

ALL_TRIES = 1 + call.MAX_RETRIES


class Case(NamedTuple):
    entry: object
    status: str
    notice: str
    text: str = ""
    tries: int = 1
    timeout: float = 60


CASES = {
    "400": Case(Fail(400, "Bad knob."), "failed", "Bad knob. Check the agent's model and settings."),
    "401": Case(Fail(401), "failed", "/connect"),
    "402": Case(Fail(402), "failed", "billing"),
    "403": Case(Fail(403), "failed", "refused access"),
    "404": Case(Fail(404), "failed", "chatlab models"),
    "404 from a wrong URL": Case(Page("404 page not found", 404), "failed", "base_url"),
    "429 rate": Case(Fail(429, retry_after=0.01), "failed", "rate", tries=ALL_TRIES),
    "429 with a long wait": Case(Fail(429, retry_after=3600), "failed", "60 minutes"),
    "429 quota": Case(Fail(429, cause="quota"), "failed", "out of quota"),
    "500": Case(Fail(500), "failed", "(500)", tries=ALL_TRIES),
    "502 page": Case(Page("<html><title>Bad Gateway</title>", 502), "failed", "Bad Gateway", tries=ALL_TRIES),
    "529": Case(Fail(529), "failed", "Overloaded", tries=ALL_TRIES),
    "redirect": Case(Page("", 307, {"location": "/moved"}), "failed", "redirects to /moved"),
    "stall at once": Case([STALL], "failed", "silent for 0.1 s", tries=ALL_TRIES, timeout=0.1),
    "stall": Case(["So far", STALL], "interrupted", "silent for 2 s", "So far", timeout=2),
    "cut at once": Case([CUT], "failed", "broke", tries=ALL_TRIES),
    "cut": Case(["So far", CUT], "interrupted", "broke", "So far"),
    "no finish reason": Case(Answer("So far", finish=None), "interrupted", "no finish reason", "So far"),
    "no events": Case(Page("", 200, {}), "failed", "without sending anything"),
    "broken JSON": Case(["So far", Raw(b'data: {"a\n\n')], "interrupted", "JSON", "So far"),
    "JSON of another shape": Case(["So far", Raw(b"data: [1]\n\n")], "interrupted", "JSON", "So far"),
    "HTML with 200": Case(Page(), "failed", "a web page"),
    "error with 200": Case(Page('{"error": {"code": 400, "message": "No way"}}'), "failed", "No way"),
    "error event at once": Case([Fail(529)], "failed", "Overloaded", tries=ALL_TRIES),
    "error event": Case(["So far", Fail(500, "It fell over")], "interrupted", "It fell over", "So far"),
    "refusal": Case(Answer("So far", finish="refusal"), "refused", "declined", "So far"),
    "lone surrogate": Case(["a\ud83d", "\ude00b\ud83dc"], "complete", "", "a😀b\ufffdc"),
    "endless event": Case(Answer(repeat(Raw(b"x" * 100_000))), "failed", "never ends"),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
async def test_a_fault(seat, fake, vendor, case):
    table = await seat(MODELS[vendor], providers=fake.providers(timeout=case.timeout))
    fake.answer = case.entry
    message = await table.ask("Ann")
    assert (message.status, message.text) == (case.status, case.text)
    assert case.notice in message.generation.notice
    assert message.status == "complete" or message.generation.notice.startswith("Ann: ")
    await until(lambda: len(fake.requests) >= case.tries)
    assert len(fake.requests) == case.tries

    if case.timeout < 60:  # a busy machine could take that long over a good reply
        await table.models.reconfigure(fake.config())
    fake.answer = "All is well."
    assert (await table.ask("Bob")).status == "complete"
    heard = "[User]: Hello" + (f"\n\n[Ann]: {case.text}" if case.text else "")
    assert fake.requests[-1].messages == [("user", heard)]


async def test_a_reply_that_never_ends_is_cut_off(table, fake):
    fake.say(Answer(repeat("and on " * 3000)))
    message = await table.ask("Ann")
    assert message.status == "truncated" and len(message.text) >= call.MAX_REPLY - 1
    await until(lambda: fake.requests[0].abandoned)


@pytest.mark.slow
async def test_a_stream_of_only_keep_alives_ends(table, fake, monkeypatch):
    await table.ask("Bob")
    monkeypatch.setattr(call, "MAX_REPLY_SECONDS", 0.3)
    fake.say(Answer(cycle([Raw(b": wait\n\n"), 0.02])))
    assert "did not end in time" in (await table.ask("Ann")).generation.notice


@pytest.mark.parametrize("first", [Fail(429), Fail(500), [CUT]], ids=["429", "500", "cut"])
async def test_a_retry_is_visible_and_can_succeed(table, fake, first):
    fake.say(first, "At last.")
    message = await table.ask("Ann")
    assert (message.status, message.text, message.generation.notice) == ("complete", "At last.", "")
    assert any("Retry 1 of 3" in e.message.generation.notice for e in table.heard(MessageChanged))


@pytest.mark.slow
async def test_a_dead_server_is_named(seat, vendor, dead_url):
    table = await seat("gone/m", providers={"gone": {"kind": vendor, "base_url": dead_url}})
    assert "Ann: cannot reach gone at http://127.0.0.1" in (await table.ask("Ann")).generation.notice


async def test_an_error_body_is_short_and_stays_text(table, fake):
    fake.say(Fail(400, "[/INST] [b]x[/b] \x1b]0;title\x07 \ud83d\n" + "long " * 2000))
    notice = (await table.ask("Ann")).generation.notice
    assert "[/INST] [b]x[/b] ␛]0;title␇ \ufffd long" in notice
    assert len(notice) < 400


@pytest.mark.parametrize("ending", [CUT, STALL], ids=["cut", "left open"])
async def test_what_happens_after_the_end_does_not_matter(seat, fake, ending):
    last = b'data: {"choices": [{"finish_reason": "stop"}]}\n\n' + b"data: [DONE]\n\n" * (ending is STALL)
    fake.say(["Whole.", Raw(last), ending])
    message = await (await seat("lab/tiny")).ask("Ann")
    assert (message.status, message.text) == ("complete", "Whole.")


async def test_each_vendors_own_retry_after_is_read(gateway, fake, vendor):
    fake.say(Fail(429, retry_after=7.5))
    assert (await error_of(gateway, MODELS[vendor])).retry_after == 7.5


@pytest.mark.parametrize(
    ("header", "seconds"), [("12", 12), ("0", 0), ("-3", 0), ("soon", None), ("nan", None), ("inf", None)]
)
async def test_retry_after_in_seconds(gateway, fake, header, seconds):
    fake.say(Fail(503, headers={"Retry-After": header}))
    assert (await error_of(gateway, "lab/tiny")).retry_after == seconds


async def test_retry_after_as_a_date(gateway, fake):
    fake.say(Fail(429, headers={"Retry-After": formatdate(time.time() + 9000, usegmt=True)}))
    assert 8000 < (await error_of(gateway, "lab/tiny")).retry_after <= 9000


def said(message, **more):
    return {"error": {"message": message, **more}}


@pytest.mark.parametrize(
    ("status", "body", "fault", "window"),
    [
        (400, said("Your input exceeds the context window of this model."), "overflow", None),
        (400, said("Above the configured limit of 900", code="context_length_exceeded"), "overflow", 900),
        (400, said("input length and `max_tokens` exceed context limit: 800 + 200 > 900"), "overflow", 900),
        (400, said("Too big", type="exceed_context_size_error", n_ctx=900), "overflow", 900),
        (400, {"object": "error", "message": "This model's maximum context length is 900"}, "overflow", 900),
        (400, {"error": "This model's maximum prompt length is 900 but you sent 999"}, "overflow", 900),
        (400, {"error": "The tokens to keep are greater than the context length"}, "overflow", None),
        (400, said("Please reduce the length of the messages or completion."), "overflow", None),
        (400, said("The input (999 tokens) is longer than the model's context length"), "overflow", None),
        (400, said("Input length 999 exceeds the maximum allowed input length"), "overflow", None),
        (500, said("prompt too long; exceeded max context length by 9 tokens"), "overflow", None),
        (413, {}, "overflow", None),
        (429, said("Request too large for m on tokens per min (TPM)"), "overflow", None),
        (429, said("You exceeded your current quota, check your plan and billing."), "rate", None),
        (429, said("No.", code="credit_balance_exhausted"), "quota", None),
        (429, said("No.", code="organization_usage_limit_exceeded"), "quota", None),
        (400, said("You have reached your specified API usage limits."), "quota", None),
        (400, said("Your credit balance is too low."), "quota", None),
        (400, [said("API key not valid. Please pass a valid API key.")], "auth", None),
        (400, said("x/y is not a valid model ID"), "model", None),
        (422, {"detail": [{"msg": "Extra inputs are not permitted"}]}, "request", None),
        (400, said("max_tokens is too large: this model supports at most 900"), "request", None),
        (503, said("Loading model"), "server", None),
    ],
)
async def test_what_an_error_means(gateway, fake, status, body, fault, window):
    fake.say(Page(json.dumps(body), status))
    error = await error_of(gateway, "lab/tiny")
    assert (error.fault, error.context_window) == (fault, window)


@pytest.mark.slow
async def test_a_proxys_done_event_is_taken_on_any_api(table, fake, vendor):
    fake.say(["So far", Raw(b"data: [DONE]\n\n"), STALL])
    reply, is_its_own = await table.ask("Ann"), vendor in ("openai", "compatible")
    assert (reply.text, reply.status) == ("So far", "complete" if is_its_own else "interrupted")
