"""The clients against servers that others wrote: llama.cpp with a real model, and aimock."""

import sys

import pytest

from chatlab_tui.files.reading import from_bytes, from_text
from tests.support.asking import error_of
from tests.support.media import pdf, picture
from tests.support.servers import aimock_serving, serving
from tests.support.small_model import small_gguf  # noqa: F401
from tests.support.tooling import TIME, calls, room  # noqa: F401

pytestmark = [pytest.mark.xdist_group("inference"), pytest.mark.timeout(600)]

FIXTURES = [
    {"match": {"userMessage": "the time", "hasToolResult": True}, "response": {"content": "It is late."}},
    {
        "match": {"userMessage": "the time"},
        "response": {
            "toolCalls": [{"name": "time__get_current_time", "arguments": '{"timezone": "Asia/Tokyo"}'}]
        },
        "chunkSize": 3,
    },
    {"match": {"userMessage": "ponder"}, "response": {"content": "Decided.", "reasoning": "Weighing it up."}},
    {"match": {"userMessage": "ramble"}, "response": {"content": "And then", "finishReason": "length"}},
    {
        "match": {"userMessage": "break off"},
        "response": {"content": "This sentence will never reach its end."},
        "chunkSize": 4,
        "latency": 20,
        "truncateAfterChunks": 6,
    },
    {
        "match": {"model": "busy"},
        "response": {
            "error": {"message": "Slow down", "type": "rate_limit_error"},
            "status": 429,
            "retryAfter": 7,
        },
    },
    {"match": {}, "response": {"content": "Good day, 李白 🌅."}, "chunkSize": 1},
]
LLAMA = """
import sys, xllamacpp
params = xllamacpp.CommonParams()
params.model.path, params.n_ctx, params.n_parallel = sys.argv[1], 512, 1
params.hostnames, params.api_keys, params.ui, params.offline = ["127.0.0.1"], [sys.argv[2]], False, True
params.port = 0
params.cpuparams.n_threads = params.cpuparams_batch.n_threads = 1
server = xllamacpp.Server(params)
print("ready at", server.listening_address, flush=True)
sys.stdin.read()
"""
KEY = "key-for-this-test"


@pytest.fixture(scope="module")
def aimock(tmp_path_factory):
    with aimock_serving(FIXTURES, tmp_path_factory.mktemp("aimock")) as url:
        yield url


@pytest.fixture(scope="module")
def llama(small_gguf, tmp_path_factory):  # noqa: F811
    log = tmp_path_factory.mktemp("llama") / "log"
    with serving([sys.executable, "-c", LLAMA, small_gguf, KEY], log, "ready at") as url:
        yield url


def provider(kind, url, key=KEY):
    url += "/v1" if kind in ("openai", "compatible") else ""
    return {"other": {"kind": kind, "base_url": url, "api_key_cmd": f"echo {key}"}}


@pytest.mark.slow
async def test_aimock_replies(seat, aimock, vendor):
    table = await seat("other/m", provider(vendor, aimock))
    message = await table.ask("Ann")
    assert (message.status, message.text) == ("complete", "Good day, 李白 🌅.")
    table.me.post("Now ponder.")
    message = await table.ask("Ann")
    assert (message.text, message.generation.reasoning) == ("Decided.", "Weighing it up.")
    table.me.post("Now ramble.")
    message = await table.ask("Ann")
    assert (message.status, message.text) == ("truncated", "And then")


FILES = [from_text("x = 1", "a.py"), from_bytes(picture(), "a.png"), from_bytes(pdf("Orders"), "a.pdf")]


@pytest.mark.slow
async def test_aimock_takes_files(seat, aimock, vendor):
    table = await seat("other/claude-x", provider(vendor, aimock))
    table.me.post("Now ponder.", files=FILES)
    message = await table.ask("Ann")
    assert (message.text, message.generation.unseen) == ("Decided.", ("pdf",) * (vendor == "compatible"))


@pytest.mark.slow
async def test_aimock_fails(seat, aimock, vendor):
    table = await seat("other/m", provider(vendor, aimock), messages=[("User", "Please break off.")])
    message = await table.ask("Ann")
    assert message.status == "interrupted" and message.text.startswith("This")
    error = await error_of(table.models, "other/busy")
    assert (error.fault, error.retry_after) == ("rate", 7)
    assert "Slow down" in str(error)


ON_LLAMA = pytest.mark.parametrize("kind", ["openai", "compatible", "anthropic"])
BRIEF = [{"name": name, "max_tokens": 8, "temperature": 0, "view": "direct"} for name in ("Ann", "Bob")]


@pytest.mark.slow
@ON_LLAMA
async def test_llama_cpp_holds_a_conversation(seat, llama, kind):
    opening = [("User", "Tell me a long story about a lighthouse.")]
    table = await seat("other/m", provider(kind, llama), agents=BRIEF, messages=opening)
    first = await table.ask("Ann")
    assert (first.status, first.generation.usage.output) == ("truncated", 8), first.generation.notice
    table.me.post("What is the capital of France?")
    second = await table.ask("Ann")
    assert "Paris" in second.text
    assert not second.generation.usage.estimated
    assert second.generation.usage.input > first.generation.usage.input and second.generation.usage.cached > 0


@pytest.mark.slow
@ON_LLAMA
async def test_llama_cpp_overflows_and_the_history_is_trimmed(seat, llama, kind):
    talk = [(("User", "Ann")[n % 2], f"This is remark number {n}, on the weather.") for n in range(101)]
    table = await seat("other/m", provider(kind, llama), agents=BRIEF, messages=talk)
    message = await table.ask("Ann")
    assert message.text and message.generation.recipe.trim, message.generation.notice


@pytest.mark.slow
@ON_LLAMA
async def test_llama_cpp_refuses_a_wrong_key_and_lists_its_model(connect, llama, kind):
    assert (await error_of(connect(providers=provider(kind, llama, "mistyped")), "other/m")).fault == "auth"
    [model] = await connect(providers=provider(kind, llama)).list_models("other")
    assert model.id.endswith(".gguf") and model.context_window == (None if kind == "anthropic" else 512)


@pytest.mark.slow
@ON_LLAMA
async def test_llama_without_vision_answers_all_the_same(seat, llama, kind):
    table = await seat("other/m", provider(kind, llama), agents=BRIEF)
    table.me.post("What is this?", files=FILES[1:])
    message = await table.ask("Ann")
    assert message.text and message.generation.unseen == ("image", "pdf"), message.generation.notice


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "model"),
    [("openai", "m"), ("openai", "gpt-6-luna"), ("anthropic", "m"), ("gemini", "m"), ("compatible", "m")],
)
async def test_aimock_calls_a_tool(room, aimock, kind, model):  # noqa: F811
    tools = {"time": TIME | {"allow": "*"}}
    table = await room(
        f"other/{model}", ["time"], say="What is the time?", providers=provider(kind, aimock), tools=tools
    )
    reply = await table.ask("Ann")
    assert (reply.status, reply.text) == ("complete", "It is late.")
    assert [(state, "+09:00" in result) for _, state, result in calls(reply)] == [("done", True)]
