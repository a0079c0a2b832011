from chatlab_tui.core.requests import Profile
from tests.support.openings import archive
from tests.support.scripted import Scripted
from tests.support.table import opened


async def requests(library, turns=1, context_window=None, **scenario):
    models = Scripted(profile=Profile(playscript=True, context_window=context_window, priced=True))
    async with opened(library.create(archive(**scenario)), models) as room:
        await room.run(turns)
    return models.requests


async def test_the_history_is_a_dialogue_that_only_grows_at_its_end(library):
    first, _, third = await requests(library, 3, premise="Dusk.", messages=[("User", "Well?")])
    assert [turn.content for turn in first.messages] == ["Write this dialogue. Dusk."]
    assert first.prefill == 'User: "Well?"\n\nAnn: "'
    assert third.prefill.startswith(first.prefill) and third.system == first.system
    assert first.stop == ('"',) and "grammar" in first.settings.extra


async def test_an_agent_can_open(library):
    first, second = await requests(library, 2)
    assert first.prefill == 'Ann: "'
    assert second.prefill == 'Ann: "Reply 1 is about lanterns."\n\nBob: "'


async def test_a_whisper_stays_out_of_the_others_script(library):
    ann, bob = await requests(library, 2, messages=[{"speaker": "User", "text": "Psst", "to": ["Ann"]}])
    assert "Psst" in ann.prefill and "Psst" not in bob.prefill


async def test_a_long_script_is_trimmed_and_keeps_its_opening(library):
    messages = [("User", "The opening."), *[("Bob", f"Line {n} " * 20) for n in range(60)]]
    (request,) = await requests(library, context_window=1000, messages=messages)
    assert request.prefill.startswith('User: "The opening."') and "Line 59" in request.prefill
    assert len(request.prefill) < 3000


async def test_one_person_with_one_agent_is_an_ordinary_chat(library):
    (request,) = await requests(library, agents=["Ann"], messages=[("User", "Write a loop.")])
    assert [turn.content for turn in request.messages] == ["Write a loop."]
    assert (request.prefill, request.stop, request.settings.extra) == ("", (), {})


async def test_another_view_lifts_the_limits(library):
    (request,) = await requests(library, agents=[{"name": "Ann", "view": "group"}, "Bob"])
    assert (request.prefill, request.stop, request.settings.extra) == ("", (), {})
