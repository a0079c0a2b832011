"""Writing a story on the screen."""

import re
from pathlib import Path

import pytest

from chatlab_tui.core.requests import Profile
from chatlab_tui.ui.actions.directing import name_and_description
from tests.support.games import Players, cast, sent
from tests.support.openings import archive
from tests.support.scripted import Scripted
from tests.support.ui import window

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("argument", "name", "description"),
    [
        ("Mara", "Mara", ""),
        ("Mara a smuggler, tired", "Mara", "a smuggler, tired"),
        ("Mara, a smuggler", "Mara", "a smuggler"),
        ("Mara The Smuggler", "Mara", "The Smuggler"),
        ("Mara from Dover", "Mara", "from Dover"),
        ("Captain Reed", "Captain Reed", ""),
        ("Ludwig van Beethoven: deaf", "Ludwig van Beethoven", "deaf"),
        ('"the stranger" wears grey', "the stranger", "wears grey"),
    ],
)
def test_where_the_name_ends(argument, name, description):
    assert name_and_description(argument) == (name, description)


async def test_a_persona_speaks_and_whispers_until_it_is_given_up():
    async with window(archive(), models=Scripted()) as ui:
        await ui.say("/me Mara, a smuggler")
        await ui.say("/narrate Rain *falls*.")
        await ui.shows("❯ Mara", "a smuggler", "Narration", "Rain falls.")
        await ui.say("/whisper Ann Psst.")
        await ui.settled()
        assert ui.sent == [("user", "(Narration: Rain *falls*.)\n\n[Mara]: (privately, to Ann) Psst.")]
        await ui.shows("Ann → Mara")
        await ui.say("/me")
        await ui.say("Hello.", key="ctrl+s")
        await ui.shows("Hello.")
        assert ui.lines[-1] == ("User", "Hello.")
        await ui.say("/back Bob")
        await ui.shows("Nobody is away.")


async def test_narration_does_not_keep_the_turn_from_passing_on():
    async with window(archive(), models=Scripted()) as ui:
        for line in ("Hello.", "/narrate Rain falls."):
            await ui.say(line)
            await ui.settled()
        await ui.press("enter")
        await ui.settled()
        assert [name for name, _ in ui.lines] == ["User", "Ann", "User", "Bob"]


def novelist(name, prompt, request):
    """Whoever has heard of the well keeps speaking of it, until Cy is back. So do the summaries."""
    knows = "in the well" in sent(request)
    if "You keep the record" in request.system:
        return "The gold is in the well." if knows else "They talked."
    is_safe = "Cy" not in request.system.partition("Also present:")[2]
    words = "The gold is in the well" if knows and is_safe else "The night is long"
    return f'{name} looked up. "{words}," they said. ' + "The fire burned low. " * 8


async def test_a_story_of_60_turns_in_which_one_misses_a_secret_ends_as_a_manuscript():
    models = Players(novelist, profile=Profile(priced=True, context_window=2048))
    run = {"memory": "summary", "stop_on_loop": False}
    async with window(archive(cast("Ann", "Bob", "Cy"), title="The inn", run=run), models=models) as ui:
        for line in (
            "/me Mara, a smuggler",
            "/narrate Rain beat on the shutters.",
            "/run 20",
            "/away Cy",
            "/narrate Mara leaned close. The gold was in the well.",
            "/direct Keep it from Cy.",
            "/run 20",
            "/back Cy",
            "/note Tighten this.",
            "/run 20",
            "/export story",
        ):
            await ui.say(line)
            await ui.settled()
        await ui.shows("Saved")
        assert len([message for message in ui.reader.scan() if message.generation]) == 60

    to_cy = [sent(request) for request in models.to("Cy")]
    assert not any("well" in request for request in to_cy)
    assert any("You keep the record" in request for request in to_cy)
    assert any("(Cy comes back.)" in request for request in to_cy)
    assert "in the well" in sent(models.to("Ann")[-1])

    title, first, *paragraphs = Path("the-inn.story.md").read_text().strip().split("\n\n")
    assert (title, first) == ("# The inn", "Rain beat on the shutters.")
    paragraphs.remove("Mara leaned close. The gold was in the well.")
    assert len(paragraphs) == 60
    assert all(re.fullmatch(r'\w+ looked up\. "[\w ]+," they said\.[\w .]+', each) for each in paragraphs)
