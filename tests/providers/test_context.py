"""Long talks on small windows, and rebuilding what was sent."""

import pytest

from chatlab_tui.core.prompts.views import GAP_CUE
from tests.support.asking import error_of
from tests.support.fake_vendors import MODELS
from tests.support.fake_vendors.script import sentence

LONG_TALK = [("User", "The opening."), *((("Ann", "Bob")[n % 2], sentence(-n) * 4) for n in range(1, 80))]


def model_id(vendor):
    return MODELS[vendor].partition("/")[2]


async def test_an_overflow_states_the_window(gateway, fake, vendor):
    fake.windows[model_id(vendor)] = 2
    error = await error_of(gateway, MODELS[vendor])
    assert (error.fault, error.context_window) == ("overflow", 2)


async def test_an_overflow_trims_and_retries_and_is_remembered(seat, fake, vendor):
    fake.windows[model_id(vendor)] = 2048
    table = await seat(MODELS[vendor], messages=LONG_TALK)
    assert (await table.ask("Ann")).status == "complete"
    assert (await table.ask("Bob")).status == "complete"
    assert [request.status for request in fake.requests] == [400, 200, 200]
    first_turn = fake.requests[1].messages[0][1]
    assert first_turn.startswith("[User]: The opening.")
    assert GAP_CUE in repr(fake.requests[1].messages)


async def test_one_message_that_can_never_fit_names_the_fix(seat, fake, vendor):
    fake.windows[model_id(vendor)] = 200
    table = await seat(MODELS[vendor], messages=[("User", "word " * 2000)])
    assert "Shorten the last message" in (await table.ask("Ann")).generation.notice
    assert len(fake.requests) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("small", "large", "known"),
    [("compatible", "anthropic", {}), ("gemini", "openai", {"context_tokens": 2048})],
)
async def test_300_turns_with_a_2k_window_beside_a_large_one(seat, fake, small, large, known):
    fake.windows[model_id(small)] = 2048
    agents = [{"name": "Ann", "model": MODELS[small]} | known, {"name": "Bob", "model": MODELS[large]}]
    table = await seat(MODELS[small], agents=agents, messages=LONG_TALK[:1])
    stopped = await table.room.run(300)
    assert (stopped.reason, stopped.run.done) == ("turns", 300)
    assert {message.status for message in table.reader.scan()} == {"complete"}

    assert sum(request.status != 200 for request in fake.requests) == (0 if known else 1)
    anns = [
        request.messages for request in fake.requests if request.vendor == small and request.status == 200
    ]
    assert all(turns[0][1].startswith("[User]: The opening.") for turns in anns)
    grown = sum(later[: len(earlier)] == earlier for earlier, later in zip(anns, anns[1:], strict=False))  # noqa: RUF007
    assert grown > 0.85 * len(anns), "most requests should extend the one before, so that caches hit"
    assert len(fake.requests[-1].messages) == 299, "Bob forgets nothing"


@pytest.mark.slow
async def test_the_inspector_rebuilds_what_the_vendor_received(seat, fake, vendor):
    fake.windows[model_id(vendor)] = 2048
    agents = [{"name": "Ann", "system": "Be brief."}, {"name": "Bob", "view": "direct"}]
    agents.append({"name": "李白", "view": "script", "max_tokens": 77})
    table = await seat(MODELS[vendor], agents=agents, messages=LONG_TALK, premise="It is 1816.")
    me, ann, bob, poet = table.me, table.id("Ann"), table.id("Bob"), table.id("李白")
    changes = [
        lambda: me.edit(1, "Another opening."),
        lambda: me.change_speaker(ann, name="Anna"),
        lambda: me.post("Between us.", audience=[bob]),
        lambda: me.change_speaker(ann, system="Be lavish."),
        lambda: me.delete(table.last.id),
        lambda: me.add_agent("Ann", model=MODELS[vendor]),
        lambda: me.change_setup(premise="It is 1817."),
        me.undo,
        lambda: me.change_speaker(poet, view="group"),
        lambda: me.edit(table.last.id, "Rewritten."),
    ]
    received = {}
    for change in changes:
        for agent in (ann, bob, poet):
            message = await table.ask(table.reader.setup.speaker(agent).name)
            assert message.status == "complete"
            received[message.id] = fake.requests[-1]
        change()
    for message_id, sent in received.items():
        inspection = table.room.past_request(message_id)
        request = inspection.request
        assert inspection.exact
        assert (request.model.partition("/")[2], request.system) == (sent.model, sent.system)
        assert [(turn.role, turn.content) for turn in request.messages] == sent.messages
