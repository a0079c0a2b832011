"""A key, or any other setting in the environment, goes to its own provider and nowhere else."""

import json
import os
import subprocess
import sys

import pytest

from chatlab_tui.config import api_keys
from chatlab_tui.config.config import Config
from chatlab_tui.config.providers import Provider
from chatlab_tui.providers.gateway import Gateway
from chatlab_tui.providers.http.addresses import base_url
from chatlab_tui.providers.http.transport import proxy_for
from tests.support.asking import error_of, text_of
from tests.support.fake_vendors import KEYS, MODELS, Answer, Fail, FakeVendors, Page

URL_VARIABLES = {
    "openai": "OPENAI_BASE_URL",
    "anthropic": "ANTHROPIC_BASE_URL",
    "gemini": "GOOGLE_GEMINI_BASE_URL",
}
AMBIENT = {
    "OPENAI_ADMIN_KEY": "planted-admin",
    "OPENAI_ORG_ID": "planted-org",
    "OPENAI_PROJECT_ID": "planted-project",
    "OPENAI_CUSTOM_HEADERS": "X-Team: planted-team\nUser-Agent: planted-agent",
    "ANTHROPIC_AUTH_TOKEN": "planted-token",
    "ANTHROPIC_CUSTOM_HEADERS": "X-Team: planted-crew\nX-Api-Key: planted-second",
    "ANTHROPIC_PROFILE": "planted-profile",
    "GOOGLE_GENAI_USE_VERTEXAI": "true",
    "GOOGLE_GENAI_USE_ENTERPRISE": "true",
    "GOOGLE_GENAI_API_VERSION": "planted-version",
    "GOOGLE_GENAI_CLIENT_MODE": "replay",
    "GOOGLE_CLOUD_PROJECT": "planted-cloud",
}


@pytest.fixture
def ambient(fake, monkeypatch):
    for variable, value in (AMBIENT | {URL_VARIABLES[v]: fake.url(v) for v in KEYS}).items():
        monkeypatch.setenv(variable, value)


@pytest.mark.parametrize("own_key", ["", "key-of-its-own"])
async def test_a_second_provider_gets_nothing_from_the_environment(connect, fake, ambient, vendor, own_key):
    with FakeVendors() as other:
        other.keys = {vendor: own_key}
        table = {"kind": vendor, "base_url": other.url(vendor)}
        gateway = connect(
            providers={"other": table | ({"api_key_cmd": f"echo {own_key}"} if own_key else {})}
        )
        assert await text_of(gateway, "other/m")
        assert await gateway.list_models("other")
    assert "planted" not in repr(other.requests + other.listings)
    assert not fake.requests + fake.listings


@pytest.mark.parametrize(
    ("vendor", "meant"),
    [
        ("openai", {"planted-org", "planted-project", "planted-team", "planted-agent"}),
        ("anthropic", {"planted-crew", "planted-second"}),
        ("gemini", set()),
    ],
)
async def test_a_built_in_provider_gets_its_own_variables(fake, ambient, vendor, meant):
    gateway = Gateway(Config())
    assert await text_of(gateway, MODELS[vendor])
    await gateway.close()
    values = {value.removeprefix("Bearer ") for value in fake.requests[0].headers.values()}
    assert {value for value in values if "planted" in value} == meant | {KEYS[vendor]}


@pytest.mark.parametrize("kind", KEYS)
def test_a_url_variable_is_for_the_built_in_provider_alone(fake, ambient, kind):
    assert base_url(kind, Provider(kind=kind)) == fake.url(kind)
    assert base_url("second", Provider(kind=kind)).startswith("https://")


async def test_a_url_variable_that_is_no_url_is_named(fake, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "nowhere")
    assert "OPENAI_BASE_URL" in str(await error_of(Gateway(Config()), "openai/m"))


async def test_a_key_does_not_follow_a_redirect(gateway, fake, vendor):
    with FakeVendors() as other:
        fake.say(lambda request: Page("", 307, {"location": other.url(vendor) + request.path}))
        assert (await error_of(gateway, MODELS[vendor])).fault == "setup"
    assert not other.requests


async def test_a_proxy_is_not_used_for_this_machine(connect, monkeypatch, dead_url):
    monkeypatch.setenv("http_proxy", dead_url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    assert await text_of(connect(), "lab/tiny")


async def test_a_password_in_the_url_is_sent_and_never_shown(connect, fake):
    gateway = connect(
        providers={
            "lab": {"kind": "compatible", "base_url": fake.url("compatible").replace("//", "//me:hush@")}
        }
    )
    fake.say(Page())
    assert "hush" not in str(await error_of(gateway, "lab/tiny"))
    assert fake.requests[0].headers["authorization"] == "Basic bWU6aHVzaA=="


async def test_a_missing_key_names_the_fix_and_pasting_one_mends_it(seat, fake, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    table = await seat(MODELS["anthropic"])
    assert (
        "Ann: there is no key for anthropic. Set ANTHROPIC_API_KEY"
        in (await table.ask("Ann")).generation.notice
    )
    assert not fake.requests
    for key, status in (("sk-mistyped", "failed"), (KEYS["anthropic"], "complete")):
        api_keys.use_key("anthropic", key)
        await table.models.reconfigure(fake.config())
        assert (await table.ask("Ann")).status == status


@pytest.mark.parametrize("vendor", KEYS)
async def test_a_key_that_the_server_echoes_is_in_no_message_or_file(table, fake, vendor, tmp_path):
    key = KEYS[vendor]
    echoes = [
        Fail(401, f"Bad key {key}"),
        Fail(400, "x" * 225 + key),  # across the point where a long message is cut
        Page(f"Denied: {key}", 403),
        ["So far", Fail(500, key)],
        Answer("So far", finish=key),
        Page("", 302, {"location": f"/login/{key}"}),
    ]
    for echo in echoes:
        fake.say(echo)
        assert "[key]" in repr(await table.ask("Ann"))
    await table.models.list_models(vendor)
    assert key[:10] not in repr(table.events)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert tmp_path / "chatlab.db" in files
    assert not [path for path in files if key[:10].encode() in path.read_bytes()]


QUIET = """
import asyncio, json, sys, threading
from contextlib import aclosing
from chatlab_tui.app.lab import Lab
from chatlab_tui.core.requests import Request, RequestMessage
from chatlab_tui.providers.gateway import Gateway

heavy = {"openai", "anthropic", "google.genai", "genai_prices", "httpx2"}
assert not heavy & set(sys.modules)
on_the_loop = []

def note(event, arguments):
    if event == "import" and threading.current_thread() is threading.main_thread():
        on_the_loop.append(arguments[0])

async def main():
    gateway = Gateway(Lab().config)
    sys.addaudithook(note)
    for model in sys.argv[1:]:
        await gateway.profile(model)
        request = Request(model=model, messages=(RequestMessage("user", "Hi"),))
        async with aclosing(gateway.stream(request)) as events:
            await anext(events)
    await gateway.close()

asyncio.run(main())
assert heavy <= set(sys.modules)
print(json.dumps(on_the_loop))
"""


@pytest.mark.slow
def test_sdks_load_off_the_event_loop_and_print_nothing(fake):
    noisy = {"OPENAI_LOG": "debug", "ANTHROPIC_LOG": "debug", "GOOGLE_API_KEY": KEYS["gemini"]}
    models = [*MODELS.values(), "anthropic/claude-opus-4-5"]  # one that its SDK calls deprecated
    done = subprocess.run(
        [sys.executable, "-c", QUIET, *models], env=os.environ | noisy, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    packages = {name.partition(".")[0] for name in json.loads(done.stdout)}
    assert not packages & {"openai", "anthropic", "google", "genai_prices", "pydantic", "httpx2", "httpcore2"}


def test_the_environments_proxy_is_chosen_for_other_machines(monkeypatch):
    monkeypatch.setenv("https_proxy", "proxy.example:3128")
    monkeypatch.setenv("no_proxy", "inside.example")
    assert proxy_for("https://models.example/v1") == "http://proxy.example:3128"
    assert proxy_for("https://gpu.inside.example/v1") is None


@pytest.mark.slow
def test_a_compatible_server_needs_no_sdk(fake):
    script = QUIET.replace(
        "assert heavy <= set(sys.modules)", 'assert heavy & set(sys.modules) == {"httpx2"}'
    )
    done = subprocess.run([sys.executable, "-c", script, "lab/tiny"], capture_output=True, text=True)
    assert (done.returncode, done.stderr, len(fake.requests)) == (0, "", 1)


@pytest.mark.parametrize("model_id", ["a/../../b", "a?key=1", "a b"])
async def test_a_gemini_id_cannot_name_another_path(gateway, fake, model_id):
    assert (await error_of(gateway, f"gemini/{model_id}")).fault == "model" and not fake.requests
