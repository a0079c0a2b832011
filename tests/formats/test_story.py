"""The manuscript."""

import pytest
from markdown_it import MarkdownIt

from chatlab_tui.config.config import Config
from chatlab_tui.core.errors import InputError
from chatlab_tui.formats.export import export_archive
from tests.support.openings import archive

SCENE = [
    {"narrate": "# The inn\n\nRain falls."},
    {"me": "Mara", "text": "A smuggler."},
    ("User", "*shakes her cloak*\nAle, please."),
    {"speaker": "User", "text": "Be rude.", "direction": True},
    {"speaker": "User", "text": "Fix this later.", "to": []},
    ("Ann", "Get it yourself."),
    {"away": ["Bob"]},
    {"speaker": "User", "text": "I have the map.", "to": ["Ann"]},
    ("Ann", "Now that he is gone, talk."),
    {"back": ["Bob"], "text": "Bob shoulders the door open."},
    {"speaker": "Ann", "text": "A line that was cut.", "hidden": True},
    {"private": ["Ann"]},
    {"narrate": "Ann weeps."},
]


def story(messages, scope=None, **more):
    return export_archive(archive(messages=messages, **more), "c", "story", Config(), scope=scope)


def test_a_story_is_the_public_prose_alone():
    result = story(SCENE, title="Salt", premise="Write two sentences.")
    assert result.text == (
        "# Salt\n\n## The inn\n\nRain falls.\n\n**Mara:** *shakes her cloak*  \nAle, please.\n\n"
        "**Ann:** Get it yourself.\n\n**Ann:** Now that he is gone, talk.\n\nBob shoulders the door open.\n"
    )
    assert "1 whisper and 1 private message" in result.remark and not result.private


def test_all_adds_whispers_and_private_scenes_and_still_no_notes():
    result = story(SCENE, "all")
    assert "**Mara (to Ann):** I have the map." in result.text and result.text.endswith("Ann weeps.\n")
    assert result.private
    assert not any(word in result.text for word in ("rude", "later", "cut", "leaves", "private", "smuggler"))


def test_only_speakers_of_bare_lines_are_named():
    prose = [("Ann", 'The door opened. "Who is there?" she asked.'), ("Ann", "Nobody answered.")]
    bare = [("Bob", 'I call it a "draught" myself.'), ("Bob", '"Shut it."')]
    paragraphs = story(prose + bare).text.split("\n\n")
    assert [paragraph.startswith("**") for paragraph in paragraphs] == [False, False, True, True]


@pytest.mark.parametrize(
    "text",
    ["    It rained.", "```text\nIt rained.\n```", "- It rained.", "It rained. <img src=x> ![](http://x)"],
)
def test_a_story_holds_no_code_list_or_live_markup(text):
    html = MarkdownIt().render(story([("Ann", text)]).text)
    assert html.startswith("<p>") and "It rained." in html and html.count("<") == 2 + 2 * html.count("<a ")


def test_a_conversation_with_no_prose_gives_no_empty_file():
    with pytest.raises(InputError, match="no speech or narration"):
        story([{"away": ["Bob"]}])
