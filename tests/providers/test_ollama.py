"""Ollama gives no error for a prompt that is longer than the context that it has loaded."""

import pytest

from chatlab_tui.core.prompts.views import GAP_CUE
from chatlab_tui.core.requests import ModelInfo
from tests.providers.test_context import LONG_TALK
from tests.support.fake_vendors import Answer, Tokens


@pytest.fixture
def ollama(fake):
    fake.models["compatible"] = [ModelInfo("llama:latest"), ModelInfo("qwen:4b")]
    fake.ollama.contexts = {"llama:latest": 2048, "qwen:4b": 1024}
    return fake.ollama


@pytest.mark.parametrize("model", ["ollama/llama", "ollama/qwen:4b", "lab/llama"])
@pytest.mark.parametrize("loaded", [{}, {"llama:latest": 2048}, {"llama:latest": 64_000}])
async def test_a_long_history_is_trimmed_by_chatlab_and_not_by_ollama(seat, fake, ollama, model, loaded):
    ollama.loaded = dict(loaded)
    table = await seat(model, messages=LONG_TALK)
    assert [(await table.ask(name)).status for name in ("Ann", "Bob")] == ["complete"] * 2
    assert (len(fake.requests), ollama.dropped) == (2, 0)
    for request in fake.requests:
        assert request.messages[0][1].startswith("[User]: The opening.") and GAP_CUE in repr(request.messages)


async def test_too_large_a_context_tokens_does_not_let_ollama_cut(seat, ollama):
    table = await seat("ollama/llama", agents=[{"name": "Ann", "context_tokens": 32_000}], messages=LONG_TALK)
    assert ((await table.ask("Ann")).status, ollama.dropped) == ("complete", 0)


async def test_a_history_that_fits_is_sent_whole(seat, fake, ollama):
    ollama.contexts["llama:latest"] = 32_768
    await (await seat("ollama/llama", messages=LONG_TALK)).ask("Ann")
    assert GAP_CUE not in repr(fake.requests[0].messages)


@pytest.mark.parametrize("text", ["word " * 3000, "1234567," * 400])
async def test_a_message_that_cannot_fit_is_not_sent(seat, fake, ollama, text):
    reply = await (await seat("ollama/llama", messages=[("User", text)])).ask("Ann")
    assert (reply.status, fake.requests) == ("failed", [])
    assert "2,048 tokens" in reply.generation.notice and "OLLAMA_CONTEXT_LENGTH" in reply.generation.notice


async def test_a_reply_to_a_prompt_that_filled_the_context_is_not_complete(seat, fake, ollama):
    fake.say(Answer("About the end of it", usage=Tokens(2048, 5)))
    assert (await (await seat("ollama/llama")).ask("Ann")).status == "interrupted"


async def test_looking_at_a_model_does_not_load_it(gateway, ollama):
    assert ((await gateway.profile("ollama/llama")).context_window, ollama.loaded) == (None, {})
    ollama.loaded = {"llama:latest": 2048}
    assert (await gateway.profile("ollama/llama")).context_window == 2048
