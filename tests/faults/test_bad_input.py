"""The readers of scenarios and of streams give a value or a clear error, whatever they are given."""

import json
import tomllib
from functools import reduce
from operator import getitem

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from chatlab_tui.app.lab import Lab
from chatlab_tui.config.config import Config
from chatlab_tui.config.opening import opening_of
from chatlab_tui.config.scenarios import bundled, bundled_experiments, parse_scenario
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.events import Notice
from chatlab_tui.experiments.design.grid import Grid
from chatlab_tui.experiments.design.loading import load_grid
from tests.support.damage import damaged, places
from tests.support.fake_vendors import MODELS, VENDORS, Page

pytestmark = pytest.mark.slow

CONFIG = Config(default_model="ollama/m")
FILES = [path.read_bytes() for path in (bundled() | bundled_experiments()).values()]
JUDGE = {
    "name": "j",
    "question": "?",
    "scale": [0.0, 1],
    "temperature": "{{tone}}",
    "extra": {"options": {"seed": 1}},
}
TABLES = [tomllib.loads(data.decode()) for data in FILES]
TABLES.append(TABLES[-1] | {"sweep": {"vary": {"tone": [0.5, 1]}, "judges": [JUDGE]}})
COUNTS = {
    "prompt_tokens": 5,
    "completion_tokens": 2,
    "total_tokens": 9,
    "cost": 0.1,
    "cost_details": {},
    "is_byok": True,
}
CHOICE = {
    "delta": {"content": "Hi", "reasoning": "Hm"},
    "finish_reason": "stop",
    "native_finish_reason": "STOP",
}
EVENTS = {
    "openai": [{"choices": [CHOICE], "usage": COUNTS, "service_tier": "flex"}],
    "compatible": [
        {"error": {"code": 429, "message": "No", "metadata": {"raw": "{}", "provider_name": "x"}}}
    ],
    "anthropic": [
        {"type": "message_start", "message": {"usage": {"input_tokens": 5, "cache_read_input_tokens": 1}}},
        {"type": "content_block_delta", "delta": {"text": "Hi"}},
        {
            "delta": {"stop_reason": "refusal", "stop_details": {"category": "x"}},
            "usage": {"output_tokens": 2},
        },
    ],
    "gemini": [
        {
            "candidates": [
                {"content": {"parts": [{"text": "Hi", "thought": False}]}, "finishReason": "STOP"}
            ],
            "usageMetadata": {"promptTokenCount": 5, "candidatesTokenCount": 2},
        }
    ],
}


@settings(max_examples=300)
@given(st.data())
def test_a_scenario_with_a_wrong_value(data):
    table = data.draw(damaged(data.draw(st.sampled_from(TABLES))))
    assume(all(reduce(getitem, place, table) is not None for place in places(table)))  # TOML has no null
    try:
        grid = Grid(table, "x", CONFIG) if "sweep" in table else None
        opening = (
            grid.opening(grid.design.conditions[0], 1) if grid else opening_of(parse_scenario(table), CONFIG)
        )
    except InputError as error:
        assert str(error).strip()
    else:
        assert opening.setup.agents and len(opening.path()) == len(table.get("messages", ()))


@given(st.sampled_from(FILES), st.data())
def test_a_scenario_with_wrong_bytes(tmp_path, whole, data):
    at, path = data.draw(st.integers(0, len(whole))), tmp_path / "s.toml"
    path.write_bytes(
        whole[:at] + data.draw(st.binary(max_size=3)) + whole[at + data.draw(st.integers(0, 30)) :]
    )
    try:
        assert (
            load_grid(str(path), CONFIG).design.size
            if b"[sweep]" in whole
            else Lab(CONFIG).from_scenario(str(path))
        )
    except InputError as error:
        assert str(error).startswith(str(path))


@pytest.mark.parametrize("vendor", VENDORS)
async def test_a_stream_with_a_wrong_value_or_wrong_bytes(sit, fake, vendor):
    streams = []

    @settings(max_examples=80)
    @given(st.data())
    def collect(data):
        events = list(EVENTS[vendor])
        events[which] = data.draw(damaged(events[which := data.draw(st.integers(0, len(events) - 1))]))
        whole = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
        at = data.draw(st.integers(0, len(whole)))
        streams.extend([whole, whole[:at] + data.draw(st.binary(max_size=3)) + whole[at + 1 :]])

    collect()
    table = await sit(models=(models := Lab().models), model=MODELS[vendor])
    for stream in streams:
        fake.answer = Page(stream, 200, {"content-type": "text/event-stream", "x-should-retry": "false"})
        reply = await table.ask("Ann")
        assert (reply.text or reply.generation.notice) and not table.heard(Notice), stream
        assert 0 <= (reply.generation.cost or 0) < 1e12, stream
        table.me.delete(reply.id)
    await models.close()
