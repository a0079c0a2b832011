import json
import re
import tomllib
from html.parser import HTMLParser

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

from chatlab_tui.config.config import Config
from chatlab_tui.config.opening import opening_of
from chatlab_tui.config.scenarios import parse_scenario
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.messages import Generation, Message
from chatlab_tui.core.usage import Usage
from chatlab_tui.formats.export import TRAINING, exported
from tests.support.openings import archive

AWKWARD = [
    "<script>alert(1)</script>",
    "![x](http://localhost/x.png)",
    "<img src=x onerror=y>",
    "[a](javascript:b)",
    "[Bob]: hi",
    "<!--",
    "List<int>",
    *("```", "~~~", "`", "\n", "\n\n", "> ", "- ", "    ", "\\", "|", "|-|", "&lt;", "\x1b]0;x\x07", "\x9b"),
]
AWKWARD_TEXT = st.lists(st.sampled_from(AWKWARD), max_size=8).map(lambda parts: "".join(parts) + "end")
LAYOUT = "html head meta title style body main header h1 h3 p ul li b span div article br pre code blockquote"
LAYOUT += " table thead tbody tr th td hr s em strong h2"


def export(original, name, agent=None):
    return exported(original, "abcd", name, Config(), agent)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def hostile(text):
    name = AWKWARD[2]
    return archive([name], [(name, text), ("User", "Last.")], title=text, premise=text)


@pytest.mark.slow
@given(AWKWARD_TEXT)
def test_text_never_becomes_markup_in_html(text):
    page = Page(html := export(hostile(text), "html"))
    assert set(page.tags) <= set(LAYOUT.split()) and page.tags.count("article") == 2
    assert page.attributes <= {"charset", "http-equiv", "content", "name", "class", "style", "dir"}
    assert not re.search("[\x1b\x07\x9b]", html)


@pytest.mark.slow
@given(AWKWARD_TEXT)
@example("- ```\nunclosed")
def test_markdown_fetches_nothing_and_a_message_cannot_swallow_the_next(text):
    html = MarkdownIt("commonmark").enable("table").render(export(hostile(text), "md"))
    assert set(Page(html).tags) <= {*LAYOUT.split(), "a"} and "<!--" not in html
    assert html.endswith("<h3>User</h3>\n<p>Last.</p>\n")


@pytest.mark.parametrize("text", [*AWKWARD[:7], "|a|\n|-|\n|b|surplus|", "> " * 40 + "deep"])
def test_html_shows_every_word(text):
    shown = re.sub(r"^!?\[(\w)\](\(.+\))$", r"\1 \2", text)  # a link reads as it does on the screen
    assert shown in Page(export(archive(messages=[("Ann", text)]), "html")).text


def test_markdown_leaves_code_alone():
    text = "Use `List<int>`:\n\n```\n<b>![x](y)\n```"
    assert text in export(archive(messages=[("Ann", text)]), "md")


def test_jsonl_is_exact_and_says_who_heard_what():
    text = "a\x1b\x7f\x9b\u2028\r\nb"
    original = archive(messages=[{"speaker": "Ann", "text": text, "to": ["Bob"]}])
    reply = Generation(model="x/y", usage=Usage(3, 4), cost=0.5, notice="lost")
    original.messages[0] = replace(original.messages[0], generation=reply, status="interrupted")
    (line,) = export(original, "jsonl").splitlines()
    data = json.loads(line)
    wanted = {"type": "message", "id": 1, "conversation": "abcd", "speaker": "Ann", "text": text}
    wanted |= {"status": "interrupted", "audience": ["Bob"], "model": "x/y", "cost": 0.5, "error": "lost"}
    assert line.isprintable() and data.items() >= wanted.items() and data["usage"]["output"] == 4


def test_a_scenario_and_jsonl_start_where_the_conversation_stood(load):
    original = archive(
        messages=[("Ann", 'a\x9b"""\\\nb'), {"speaker": "User", "text": "Psst", "to": ["Ann"]}]
    )
    text = export(original, "scenario")
    assert "\x9b" not in text
    for again in (
        opening_of(parse_scenario(tomllib.loads(text)), Config()),
        *load(export(original, "jsonl")).archives,
    ):
        assert [(m.text, m.audience) for m in again.path()] == [(m.text, m.audience) for m in original.path()]


@st.composite
def rooms(draw):
    views = st.sampled_from(["group", "direct", "script"])
    base = archive([{"name": name, "view": draw(views)} for name in ("Ann", "Bob", "Cy")])
    speakers = st.sampled_from([speaker.id for speaker in base.setup.speakers])
    rarely = st.sampled_from([False] * 5 + [True])
    messages = [
        Message(
            id=number,
            parent=number - 1 - (number > 1 and draw(rarely)),
            speaker=draw(speakers),
            text=" \n" if draw(rarely) else f"<{number}>",
            created=0,
            audience=draw(st.none() | st.lists(speakers, max_size=2).map(tuple)),
            deleted=draw(rarely),
            hidden=draw(rarely),
        )
        for number in range(1, draw(st.integers(1, 12)))
    ]
    return replace(base, messages=messages, head=len(messages))


def turns_of(line):
    data, roles = json.loads(line), {"human": "user", "gpt": "assistant", "system": "system"}
    if "messages" in data:
        return [(turn["role"], turn["content"]) for turn in data["messages"]]
    return [(roles[turn["from"]], turn["value"]) for turn in data["conversations"]]


@pytest.mark.slow
@given(rooms(), st.sampled_from(TRAINING))
def test_every_training_example_is_valid_and_holds_just_what_its_agent_heard(room, name):
    lines = []
    for agent in room.setup.agents:
        heard = [
            m
            for m in room.path()
            if m.text.strip() and not m.hidden
            if m.audience is None or (m.audience and agent.id in (m.speaker, *m.audience))
        ]
        own = [m for m in heard if m.speaker == agent.id]
        if not own:
            with pytest.raises(InputError, match="has not spoken"):
                export(room, name, agent.name)
            continue
        lines.append(export(room, name, agent.name))
        turns = turns_of(lines[-1])
        assert all(text.strip() for _, text in turns)
        turns = turns[turns[0][0] == "system" :]
        assert [role for role, _ in turns] == ["user", "assistant"] * len(own)
        assert [text for _, text in turns[1::2]] == [m.text for m in own]
        assert re.findall(r"<\d+>", lines[-1]) == [m.text for m in heard if m.id <= own[-1].id]
    if lines:
        assert export(room, name) == "".join(lines)


@pytest.mark.parametrize(
    ("name", "agent", "message"),
    [("openai", "An", "Did you mean"), ("openai", "User", "a person"), ("md", "Ann", "Only the openai")],
)
def test_a_wrong_agent_is_refused(name, agent, message):
    with pytest.raises(InputError, match=message):
        export(archive(messages=[("Ann", "Hi")]), name, agent)


def test_a_setting_that_toml_cannot_hold_is_named():
    with pytest.raises(InputError, match='"extra" of Ann'):
        export(archive([{"name": "Ann", "extra": {"top_p": None}}]), "scenario")


def test_html_reads_a_line_as_the_screen_does():
    page = export(archive(messages=[("Ann", "2*3*4, __init__.py, これは**「重要」**です, `<b>`")]), "html")
    assert "2*3*4, __init__.py, これは<strong>「重要」</strong>です, <code>&lt;b&gt;</code>" in page


def test_pasted_source_is_exported_as_pasted():
    source = "# comment\n- old\n+ new"
    pasted = archive(messages=[("User", f"{source}\n```py\nx = 1\n```")])
    assert f'<p class="plain">{source}</p><pre><code>x = 1</code></pre>' in export(pasted, "html")
    assert f"```\n{source}\n```\n\n```py\nx = 1\n```" in export(pasted, "md")


def test_a_replys_headings_rank_below_the_speakers():
    reply = "# One\n\nTwo\n---\n\n> ## Three\n\n```sh\n# a comment\n```"
    tokens = MarkdownIt().parse(text := export(archive(messages=[("Ann", reply)]), "md"))
    assert [token.tag for token in tokens if token.type == "heading_open"] == ["h1", "h3", "h4", "h5", "h5"]
    assert "\n# a comment\n" in text


@pytest.mark.parametrize("status", ["stopped", "truncated", "refused", "interrupted"])
def test_a_reply_that_did_not_end_well_is_not_learned(status):
    talk = archive(messages=[("User", "One?"), ("Ann", "Hal"), ("User", "Two?"), ("Ann", "Whole.")])
    talk.messages[1] = replace(talk.messages[1], status=status)
    assert [text for role, text in turns_of(export(talk, "openai")) if role == "assistant"] == ["Whole."]
