"""Servers that bend the APIs, and what they bill."""

import json
import socket
import socketserver
import threading
from contextlib import suppress

import pytest

from chatlab_tui.app.lab import Lab
from chatlab_tui.config.first_run import with_server
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.events import Notice
from chatlab_tui.core.requests import ModelInfo
from chatlab_tui.core.usage import Spend
from tests.support.asking import error_of, text_of
from tests.support.fake_vendors import KEYS, MODELS, STALL, VENDORS, Answer, Fail, Page, Raw, Tokens

JSON = {"content-type": "application/json"}


def events(*payloads):
    lines = (payload if isinstance(payload, str) else json.dumps(payload) for payload in payloads)
    return Page("".join(f"data: {line}\n\n" for line in lines), 200, {"content-type": "text/event-stream"})


def chunk(text="Hi", finish="stop", **more):
    return {"choices": [{"delta": {"content": text}, "finish_reason": finish}]} | more


def error(status, headers=(), **fields):
    return Page(json.dumps({"error": {"code": status} | fields}), status, JSON | dict(headers))


@pytest.fixture
async def gateway(fake, monkeypatch):
    """Made on first use, so that a test can write its config before."""
    monkeypatch.setenv("OPENROUTER_API_KEY", "sk-or-planted-000000")
    lab = Lab()
    yield lambda **config: (config and fake.write_config(**config), lab.models)[1]
    await lab.models.close()


@pytest.fixture
def seat(sit, gateway):
    async def seat(model="lab/tiny", config=None, agent=None, **scenario):
        agents = [{"name": "Ann", "model": model} | (agent or {}), {"name": "Bob", "model": model}]
        return await sit(models=gateway(**config or {}), agents=agents, **scenario)

    return seat


def router(fake):
    return {"providers": {"openrouter": {"base_url": fake.url("compatible")}}}


async def test_only_a_known_good_ending_is_complete(fake, seat):
    table = await seat()
    for status, reasons in {
        "complete": "stop eos eos_token end_turn COMPLETE completed stop_sequence normal",
        "interrupted": "other engine_dead abort timeout sensitive nonstop stopped_early incomplete 0",
        "refused": "content_filter SAFETY",
        "truncated": "length model_length MAX_TOKENS model_context_window_exceeded",
        "failed": "error tool_calls",
    }.items():
        for reason in reasons.split():
            fake.say(Answer("Some words", finish=reason))
            reply = await table.ask("Ann")
            assert (reason, reply.status, reply.text) == (reason, status, "Some words")
            assert status != "interrupted" or reason in reply.generation.notice


@pytest.mark.parametrize(
    ("native", "status"), [("completed", "complete"), ("SAFETY", "refused"), ("OTHER", "interrupted")]
)
async def test_a_routers_stop_does_not_hide_the_vendors_own_reason(fake, seat, native, status):
    choice = {"delta": {"content": "So"}, "finish_reason": "stop", "native_finish_reason": native}
    fake.say(events({"choices": [choice]}))
    assert (await (await seat()).ask("Ann")).status == status


WHOLE = {
    "compatible": {"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]},
    "anthropic": {"type": "message", "content": [{"type": "text", "text": "Hi"}], "stop_reason": "end_turn"},
    "gemini": [{"candidates": [{"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP"}]}],
}


@pytest.mark.parametrize(
    ("vendor", "answer"),
    [(vendor, Answer([Raw(b"data: null\n\n"), "Hi", Raw(b"data: ping\n\n")])) for vendor in VENDORS]
    + [(vendor, Page(json.dumps(body, indent=1), 200, JSON)) for vendor, body in WHOLE.items()]
    + [("compatible", events(chunk(finish=None), "[DONE]"))],
)
async def test_a_loose_answer_is_read(fake, seat, vendor, answer):
    fake.say(answer)
    reply = await (await seat(MODELS[vendor])).ask("Ann")
    assert (reply.text, reply.status) == ("Hi", "complete")


async def test_a_bare_array_is_a_list_of_models(fake, gateway):
    fake.list_script.append(Page('[{"id": "a", "context_length": 9}]', 200, JSON))
    assert await gateway().list_models("lab") == [ModelInfo("a", 9)]


@pytest.mark.parametrize("vendor", VENDORS)
async def test_a_query_in_the_base_url_stays_at_the_end(fake, gateway, vendor):
    name = MODELS[vendor].partition("/")[0]
    models = gateway(
        providers={name: fake.providers()[name] | {"base_url": fake.url(vendor) + "/?api-version=1"}}
    )
    assert await text_of(models, MODELS[vendor]) and await models.list_models(name)
    for request in (*fake.requests, *fake.listings):
        assert request.target.endswith("api-version=1") and request.target.count("?") == 1


def test_a_typed_address_keeps_its_query():
    config, name = with_server(Lab().config, "localhost:9/v1/chat/completions?api-version=1")
    assert config.providers[name].base_url == "http://localhost:9/v1?api-version=1"


@pytest.fixture
def socks(fake):
    """A SOCKS 5 proxy that takes every host to be the fake."""
    hosts = []

    def pump(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(16)
            self.request.sendall(b"\x05\x00")
            hosts.append(self.request.recv(300)[5:-2].decode())
            self.request.sendall(b"\x05\x00\x00\x01" + bytes(6))
            with socket.create_connection(("127.0.0.1", fake.port)) as server:
                threading.Thread(target=pump, args=(server, self.request), daemon=True).start()
                pump(self.request, server)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy:
        proxy.daemon_threads, proxy.hosts = True, hosts
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield proxy
        proxy.shutdown()


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
async def test_a_socks_proxy_is_used_for_other_machines_only(fake, gateway, socks, monkeypatch, scheme):
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ALL_PROXY", f"{scheme}://127.0.0.1:{socks.server_address[1]}/")
    models = gateway(
        providers={"far": {"kind": "compatible", "base_url": "http://far.invalid/compatible/v1"}}
    )
    for model in MODELS.values():
        assert await text_of(models, model)
    assert not socks.hosts
    assert await text_of(models, "far/tiny") and socks.hosts == ["far.invalid"]


RAW = {"provider_name": "Acme", "raw": '{"error": {"message": "top_k must be above 0"}}'}


@pytest.mark.parametrize(
    ("answer", "words", "retried"),
    [
        (error(400, message="Provider returned error", metadata=RAW), "Acme: top_k must be above 0", False),
        (error(402, {"retry-after": "1"}, message="Insufficient credits for now"), "Wait a little", True),
        (error(402, message="Insufficient credits"), "billing", False),
        (error(403, message="x requires moderation. Your input was flagged"), "for its content", False),
        (error(404, message="No endpoints found matching your data policy"), "privacy settings", False),
        (error(404, message="No endpoints found for a/b."), "No host offers", False),
        (error(500, {"x-should-retry": "false"}, message="Broken"), "Broken", False),
        (error(400, {"x-should-retry": "true"}, message="Odd"), "Odd", True),
        (error(429, {"retry-after": "7"}, message="Limit reached on tokens per day (TPD)"), "Wait", True),
        (
            error(429, {"retry-after": "7000"}, message="Limit reached on tokens per day (TPD)"),
            "quota",
            False,
        ),
        (
            Page('{"error":"Unexpected endpoint or method. (POST /chat/completions)"}', 200, JSON),
            "/v1.",
            False,
        ),
        (error(422, message="Extra inputs are not permitted: stream_options"), "stream_usage = false", False),
        (error(400, message="System role not supported"), "system_role = false", False),
        (
            error(500, message="Conversation roles must alternate user/assistant"),
            "system_role = false",
            False,
        ),
    ],
)
async def test_an_error_names_its_real_cause(fake, gateway, answer, words, retried):
    fake.say(answer)
    failure = await error_of(gateway(), "lab/tiny")
    assert words in str(failure) and failure.retryable == retried


async def test_a_list_that_is_lm_studios_complaint_names_the_missing_part(fake, gateway):
    fake.list_script.append(Page('{"error":"Unexpected endpoint or method. (GET /models)"}', 200, JSON))
    with pytest.raises(ProviderError, match="ends in /v1"):
        await gateway().list_models("lmstudio")


async def test_openrouters_key_is_checked_apart_from_its_public_list(fake, gateway):
    fake.keys["compatible"] = KEYS["openai"]
    with pytest.raises(ProviderError, match="refused access"):
        await gateway(**router(fake)).list_models("openrouter", refresh=True)
    assert [request.path for request in fake.listings] == ["/v1/key"]


async def test_without_a_system_role_the_prompt_opens_the_first_message(fake, seat):
    config = {"providers": {"lab": fake.providers()["lab"] | {"system_role": False}}}
    await (await seat(config=config, agent={"system": "Be brief."})).ask("Ann")
    assert not fake.requests[0].system and "Be brief." in fake.requests[0].messages[0][1]


async def test_a_local_servers_window_is_known_before_the_first_reply(fake, gateway):
    fake.list_script.append(Page('{"data": [{"id": "/m.gguf", "meta": {"n_ctx": 512}}]}', 200, JSON))
    assert [(await gateway().profile("llamacpp/any")).context_window for _ in range(2)] == [512, 512]
    assert len(fake.listings) == 1


async def test_anthropic_gets_no_temperature_and_the_user_one_notice(fake, seat):
    table = await seat(MODELS["anthropic"], agent={"temperature": 0.5})
    assert [(await table.ask("Ann")).status for _ in range(2)] == ["complete"] * 2
    assert "temperature" not in fake.requests[0].body
    assert ["no temperature" in notice.text for notice in table.heard(Notice)] == [True]


async def test_a_refusals_details_are_shown(fake, seat):
    details = {"type": "refusal", "category": "cyber", "explanation": "It asks for malware."}
    fake.say(events({"type": "message_delta", "delta": {"stop_reason": "refusal", "stop_details": details}}))
    reply = await (await seat(MODELS["anthropic"])).ask("Ann")
    assert "cyber" in reply.generation.notice and "It asks for malware." in reply.generation.notice


async def test_openai_is_told_to_store_nothing(fake, seat):
    await (await seat(MODELS["openai"])).ask("Ann")
    assert fake.requests[0].body["store"] is False


COUNTS = {"prompt_tokens": 20, "completion_tokens": 10}


async def test_tokens_that_only_the_total_shows_are_output(fake, seat):
    fake.say(events(chunk(usage=COUNTS | {"total_tokens": 1030})))
    assert (await (await seat()).ask("Ann")).generation.usage.output == 1010


async def test_geminis_tool_tokens_are_input(fake, seat):
    fake.say(
        events(WHOLE["gemini"][0] | {"usageMetadata": {"promptTokenCount": 5, "toolUsePromptTokenCount": 70}})
    )
    assert (await (await seat(MODELS["gemini"])).ask("Ann")).generation.usage.input == 75


@pytest.mark.slow
async def test_silence_after_a_request_was_accepted_is_estimated(fake, seat):
    fake.answer = lambda request: [STALL]
    table = await seat(MODELS["openai"], {"providers": fake.providers(timeout=0.1)})
    made = (await table.ask("Ann")).generation
    assert made.cost > 0 and made.usage.estimated
    assert sum(table.reader.spend().values(), Spend()).requests == len(fake.requests)


async def test_an_error_in_place_of_the_first_token_costs_nothing(fake, seat):
    fake.say([Fail(400)])
    assert (await (await seat(MODELS["openai"])).ask("Ann")).generation.usage is None


@pytest.mark.parametrize(
    "bill",
    [
        {"cost": 0.25},
        {"cost_in_usd_ticks": 2_500_000_000},
        {"cost": {"total_cost": 0.25}},
        {"cost": 0.05, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}},
    ],
)
async def test_the_billed_cost_wins(fake, seat, bill):
    fake.say(events(chunk(usage=COUNTS | bill)))
    table = await seat(config={"prices": {"lab/tiny": {"input": 1, "output": 1}}})
    assert (await table.ask("Ann")).generation.cost == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("model", "extra", "answer"),
    [
        ("ollama/gpt-oss:120b-cloud", {}, "Hi"),
        ("ollama/glm:cloud", {}, "Hi"),
        (MODELS["openai"], {"service_tier": "priority"}, "Hi"),
        (MODELS["openai"], {}, events(chunk(usage=COUNTS, service_tier="priority"))),
        (MODELS["anthropic"], {"cache_control": {"type": "ephemeral", "ttl": "1h"}}, "Hi"),
    ],
)
async def test_rates_that_no_list_has_are_unknown(fake, seat, model, extra, answer):
    fake.say(answer)
    table = await seat(model, agent={"extra": extra})
    reply = await table.ask("Ann")
    assert (reply.text, reply.generation.cost) == ("Hi", None)
    assert "unknown" in sum(table.reader.spend().values(), Spend()).price_text


@pytest.mark.parametrize("model", [MODELS["anthropic"], "openrouter/anthropic/claude-haiku-5.5"])
async def test_claude_is_asked_to_cache_only_what_will_be_read_again(fake, seat, model):
    table = await seat(model, router(fake), {"view": "script"}, run={"order": "moderator", "turns": 1})
    fake.say("Bob")
    await table.room.run()
    await table.ask("Ann")
    assert ["cache_control" in request.body for request in fake.requests] == [False, True, False]


@pytest.mark.slow
async def test_the_estimate_of_tokens_learns_from_each_reply(fake, seat):
    def dense(request):
        return len(request.system + "".join(text for _, text in request.messages)) // 2

    fake.answer = lambda request: Answer("Noted.", usage=Tokens(dense(request), 2))
    table = await seat(agent={"context_tokens": 4000, "max_tokens": 100})
    for number in range(30):
        table.me.post(f"{number} " + "word " * 120)
        await table.ask("Ann")
    assert 3000 < max(map(dense, fake.requests)) <= 3900


@pytest.mark.parametrize(
    "trouble",
    [
        b'error: {"code": 500, "message": "Out of memory"}\n\n',
        b"event: error\ndata: Out of memory\n\n",
        b'event: error\ndata: {"message": "Out of memory"}\n\n',
        b'data: {"choices": [{"error": {"message": "Out of memory"}}]}\n\n',
        b'{"error": {"message": "Out of memory"}}\n\n',
    ],
)
async def test_an_error_before_the_done_event_is_not_passed_over(fake, seat, trouble):
    fake.say(["So far", Raw(trouble + b"data: [DONE]\n\n")])
    reply = await (await seat()).ask("Ann")
    assert reply.status == "interrupted" and ": Out of memory." in reply.generation.notice


async def test_a_later_stop_does_not_hide_an_earlier_trouble(fake, seat):
    fake.say(events(chunk(finish="length"), chunk("")))
    assert (await (await seat()).ask("Ann")).status == "truncated"
