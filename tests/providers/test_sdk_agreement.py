"""chatlab writes bodies and reads events itself, so each SDK's typed call is the reference for both."""

import re

import pytest

from chatlab_tui.core.recipes import ModelSettings
from chatlab_tui.core.usage import Usage
from tests.support.asking import events_of
from tests.support.fake_vendors import KEYS, Answer, Tokens

pytestmark = pytest.mark.slow

HELLO = [{"role": "user", "content": "Hello"}]


def ask_openai(url, key):
    import openai

    with openai.OpenAI(api_key=key, base_url=url) as client:
        *_, last = client.chat.completions.create(
            model="m",
            messages=[{"role": "system", "content": "Be brief."}, *HELLO],
            max_completion_tokens=99,
            reasoning_effort="low",
            stream=True,
            store=False,
            stream_options={"include_usage": True},
        )
    counts = last.usage
    cached, reasoning = (
        counts.prompt_tokens_details.cached_tokens,
        counts.completion_tokens_details.reasoning_tokens,
    )
    return Usage(counts.prompt_tokens, counts.completion_tokens, cached, 0, reasoning)


def ask_anthropic(url, key):
    import anthropic

    options = {"max_tokens": 99, "output_config": {"effort": "low"}, "cache_control": {"type": "ephemeral"}}
    with (
        anthropic.Anthropic(api_key=key, base_url=url) as client,
        client.messages.stream(model="m", system="Be brief.", messages=HELLO, **options) as stream,
    ):
        counts = stream.get_final_message().usage
    cached, reasoning = counts.cache_read_input_tokens, counts.output_tokens_details.thinking_tokens
    return Usage(counts.input_tokens + cached, counts.output_tokens, cached, 0, reasoning)


def ask_gemini(url, key):
    from google import genai

    config = {"system_instruction": {"parts": [{"text": "Be brief."}]}, "max_output_tokens": 99}
    config["thinking_config"] = {"thinking_level": "LOW"}
    with genai.Client(api_key=key, http_options={"base_url": url, "api_version": "v1beta"}) as client:
        *_, last = client.models.generate_content_stream(model="m", contents="Hello", config=config)
    counts = last.usage_metadata
    written, reasoning = counts.candidates_token_count, counts.thoughts_token_count
    return Usage(
        counts.prompt_token_count, written + reasoning, counts.cached_content_token_count, 0, reasoning
    )


def in_camel_case(body):
    """Gemini takes a name in either case, and its SDK mixes them."""
    if not isinstance(body, dict):
        return body
    return {re.sub("_(.)", lambda m: m[1].upper(), key): in_camel_case(value) for key, value in body.items()}


@pytest.mark.parametrize(
    ("vendor", "ask"), [("openai", ask_openai), ("anthropic", ask_anthropic), ("gemini", ask_gemini)]
)
async def test_the_sdk_sends_the_same_request_and_reads_the_same_usage(gateway, fake, vendor, ask):
    fake.answer = Answer("Good day.", usage=Tokens(1000, 50, cached=700, reasoning=30))
    settings = ModelSettings(max_tokens=99, effort="low")
    events = await events_of(gateway, f"{vendor}/m", system="Be brief.", settings=settings, continued=True)
    assert [event for event in events if isinstance(event, Usage)][-1] == ask(fake.url(vendor), KEYS[vendor])
    ours, theirs = fake.requests
    assert ours.path == theirs.path
    assert ours.body == (in_camel_case(theirs.body) if vendor == "gemini" else theirs.body)
    for header in ("authorization", "x-goog-api-key", "anthropic-version", "content-type"):
        assert ours.headers.get(header) == theirs.headers.get(header)
