"""Prose is never exported as code, and pasted code still is."""

import re

import pytest
from markdown_it import MarkdownIt

from chatlab_tui.config.config import Config
from chatlab_tui.formats.export import exported
from tests.support.openings import archive

PROSE = [
    "*draws her sword*\nStand back.",
    "- Who goes there?\n- A friend.",
    "    It was a dark night.\n\n    Nobody came.",
    "\tIt was a dark night.\n\n\tNobody (not one soul) came.",
    "The door shut.\n\n* * *\n\nMorning came.",
    "@Bob, where were you?",
    "1815. The year began badly.",
    "Roses are red,\n      violets are blue;\n\n      and so are you.",
    "# One\n" + "She waited <in vain>.\n\n" * 5000,
]
CODE = [
    "def area(r):\n    return 3.14 * r * r",
    "diff --git a/x b/x\n@@ -1 +1 @@\n-old\n+new",
    "server:\n  port: 80\n  host: here",
    "$ make\ncc -o main main.c",
]


def as_html(speaker, text, form):
    written = exported(archive(messages=[(speaker, text)], title="T"), "c", form, Config())
    return MarkdownIt().render(written) if form == "md" else written.partition("<body>")[2]


@pytest.mark.parametrize("form", ["md", "html"])
@pytest.mark.parametrize("speaker", ["User", "Ann"])
@pytest.mark.parametrize("text", PROSE, ids=range(len(PROSE)))
def test_prose_is_no_code(text, speaker, form):
    html = as_html(speaker, text, form)
    assert "<pre" not in html
    assert all(word in html for word in set(re.findall(r"\w+", text)))


def test_typed_prose_keeps_its_dashes_and_lines():
    assert "<p>- Who goes there?<br />\n- A friend.</p>" in as_html("User", PROSE[1], "md")


@pytest.mark.parametrize("text", CODE)
def test_pasted_code_is_fenced(text):
    assert f"<pre><code>{text}\n</code>" in as_html("User", text, "md")
