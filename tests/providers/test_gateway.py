"""Connections, lists of models and prices."""

import asyncio
import subprocess
import sys
import threading

import pytest

from chatlab_tui import paths
from chatlab_tui.config.config import Config
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.requests import ModelInfo
from chatlab_tui.core.usage import Usage
from chatlab_tui.providers import model_lists
from chatlab_tui.providers.prices import find_tariff
from tests.support.asking import error_of, text_of
from tests.support.fake_vendors import KEYS, MODELS, Fail, Page
from tests.support.waiting import until


@pytest.mark.slow
async def test_hundreds_of_streams_are_open_at_once_and_their_connections_are_reused(gateway, fake):
    for wave in (1, 2):
        gate = threading.Event()
        fake.answer = [gate, "Here."]
        replies = asyncio.gather(*(text_of(gateway, "lab/tiny") for _ in range(220)))
        await until(lambda expected=220 * wave: len(fake.requests) == expected)
        gate.set()
        assert set(await replies) == {"Here."}
    assert len({request.connection for request in fake.requests}) == 220


async def test_reconfiguring_spares_a_stream_in_flight(gateway, fake, vendor):
    gate = threading.Event()
    fake.say(["Before", gate, " and after."])
    reply = asyncio.create_task(text_of(gateway, MODELS[vendor]))
    await until(lambda: fake.requests and not fake.script)
    await gateway.reconfigure(fake.config(providers={"new": fake.providers()["lab"]}))
    assert await text_of(gateway, "new/m")
    gate.set()
    assert await reply == "Before and after."
    await until(lambda: fake.open_connections == 1)
    await gateway.close()
    await until(lambda: fake.open_connections == 0)


async def test_a_provider_is_set_up_once_even_if_its_first_caller_leaves(connect, fake, tmp_path):
    command = "echo ran >> runs; until [ -e go ]; do sleep 0.02; done; echo some-key"
    gateway = connect(providers={"lab": fake.providers()["lab"] | {"api_key_cmd": command}})
    first, second = (asyncio.create_task(gateway.profile("lab/tiny")) for _ in range(2))
    await until((tmp_path / "runs").exists)
    first.cancel()
    (tmp_path / "go").touch()
    await second
    assert await text_of(gateway, "lab/tiny")
    assert (tmp_path / "runs").read_text() == "ran\n"


QUITTER = """
import asyncio, threading
from chatlab_tui.app.lab import Lab
from chatlab_tui.providers import gateway

gateway._connect = lambda name, provider: threading.Event().wait()

async def main():
    models = gateway.Gateway(Lab().config)
    asyncio.create_task(models.profile("lab/tiny"))
    await asyncio.sleep(0)
    await models.close()

asyncio.run(main())
"""


def test_quitting_does_not_wait_for_a_provider_that_is_loading(fake):
    done = subprocess.run([sys.executable, "-c", QUITTER], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")


async def test_an_unknown_provider_is_named(gateway):
    error = await error_of(gateway, "opnai/m")
    assert error.fault == "setup" and 'Did you mean "openai"?' in str(error)
    assert gateway.price("opnai/m", Usage(1, 1)) is None
    assert gateway.cached_models("opnai") == []


@pytest.mark.parametrize(("kind", "ending"), [("anthropic", "/v1/"), ("gemini", "/v1beta"), ("openai", "/")])
async def test_a_base_url_may_be_written_with_its_version_or_a_slash(connect, fake, kind, ending):
    assert await text_of(connect(providers={kind: {"base_url": fake.url(kind) + ending}}), MODELS[kind])


async def test_every_page_of_a_list_is_read(gateway, fake, vendor):
    fake.models[vendor] = [ModelInfo(f"m{n}") for n in range(5)]
    assert await gateway.list_models(MODELS[vendor].partition("/")[0]) == fake.models[vendor]
    assert len(fake.listings) == (3 if vendor in ("anthropic", "gemini") else 1)


async def test_a_list_is_cached_on_disk_and_feeds_the_profile(connect, fake, monkeypatch):
    listed = fake.models["anthropic"] = [ModelInfo("claude-x", 12_345, "2027-01-22")]
    assert connect().cached_models("anthropic") == []
    await connect().list_models("anthropic")
    later = connect()
    assert later.cached_models("anthropic") == await later.list_models("anthropic") == listed
    profile = await later.profile("anthropic/claude-x")
    assert (profile.context_window, profile.shutdown, len(fake.listings)) == (12_345, "2027-01-22", 1)
    await later.list_models("anthropic", refresh=True)
    monkeypatch.setattr(model_lists, "FRESH_SECONDS", 0)
    await later.list_models("anthropic")
    assert len(fake.listings) == 3


async def test_an_own_servers_list_is_always_live(connect, fake):
    fake.models["compatible"] = [ModelInfo("tiny", 2048)]
    gateway = connect()
    await gateway.list_models("lab")
    await gateway.list_models("lab")
    assert len(fake.listings) == 2
    assert (await gateway.profile("lab/tiny")).context_window == 2048
    fake.models["compatible"] = [ModelInfo("tiny", 512)]
    assert (await connect().profile("lab/tiny")).context_window == 512


async def test_a_damaged_cache_or_another_url_means_no_list(connect, fake, dead_url):
    await connect().list_models("openai")
    assert connect(providers={"openai": {"base_url": dead_url}}).cached_models("openai") == []
    [file] = paths.cache_folder().rglob("*.json")
    file.write_bytes(b'{"models": \xff')
    assert await connect().list_models("openai")


async def test_models_that_cannot_chat_are_left_out(gateway, fake):
    fake.models["openai"] = [ModelInfo(name) for name in ("gpt-x", "text-embedding-3", "whisper-1")]
    assert await gateway.list_models("openai") == [ModelInfo("gpt-x")]
    fake.list_script.append(
        Page('{"models": [{"name": "e", "supportedGenerationMethods": ["embedContent"]}]}')
    )
    assert await gateway.list_models("gemini") == []


@pytest.mark.parametrize(
    ("entry", "fault"), [(Fail(401), "auth"), (Page(), "protocol"), (Fail(500), "server")]
)
async def test_a_list_that_fails(gateway, fake, vendor, entry, fault):
    fake.list_script.append(entry)
    with pytest.raises(ProviderError) as caught:
        await gateway.list_models(MODELS[vendor].partition("/")[0])
    assert caught.value.fault == fault


@pytest.mark.parametrize("vendor", KEYS)
async def test_the_default_models_have_a_price_and_a_window(table, vendor):
    profile = await table.models.profile(MODELS[vendor])
    assert profile.priced and profile.context_window >= 100_000
    assert 0 < (await table.ask("Ann")).generation.cost < 0.01


async def test_prices_follow_the_kind_and_cached_tokens_cost_less(connect, fake):
    gateway = connect(providers={"proxy": {"kind": "anthropic", "base_url": fake.url("anthropic")}})
    model, usage = MODELS["anthropic"].replace("anthropic", "proxy"), Usage(10_000, 100)
    plain = gateway.price(model, usage)
    assert plain == gateway.price(MODELS["anthropic"], usage)
    assert gateway.price(model, Usage(10_000, 100, cached=9000)) < plain
    assert gateway.price(model, Usage(10_000, 100, cache_write=9000)) > plain


async def test_a_price_in_the_config_comes_first(connect):
    rates = {"input": 2, "output": 10, "cached": 0.5}
    gateway = connect(prices={MODELS["openai"]: rates, "lab/tiny": rates})
    for model in (MODELS["openai"], "lab/tiny"):
        assert gateway.price(model, Usage(3_000_000, 1_000_000, 1_000_000, 1_000_000)) == 2 + 10 + 0.5 + 2


def test_what_is_free_and_what_is_unknown(fake):
    lab = fake.providers()["lab"]
    far = {"kind": "compatible", "base_url": "https://models.example/v1"}
    config = fake.config(providers={"keyed": lab | {"api_key_env": "LAB_KEY"}, "far": far})
    free = ["local/x.gguf", "lab/gpt-6-luna", "ollama/deepseek-r1:8b"]
    unknown = ["keyed/gpt-6-luna", "far/gpt-6-luna", "openai/brand-new", "groq/brand-new"]
    prices = {model: find_tariff(config, model).price(Usage(1000, 1000)) for model in free + unknown}
    assert prices == dict.fromkeys(free, 0) | dict.fromkeys(unknown)


@pytest.mark.parametrize(
    "model", ["deepseek/deepseek-chat", "xai/grok-4", "groq/llama-3.1-8b-instant", "openrouter/openai/gpt-4o"]
)
def test_hosted_compatible_providers_have_their_own_price_lists(model):
    assert find_tariff(Config(), model).price(Usage(1000, 1000)) > 0
