"""Text from models stays text, in every format."""

import json
import re

import pytest
from markdown_it import MarkdownIt

from chatlab_tui.cli.review_printing import print_report
from tests.support.reviewing import DIVIDE, SKIP, dismissed, finding, panel, reviewed, reviewer

HOSTILE = [
    "\x1b]52;c;eA==\x07\x1b[2J\nHIGH  fake.py:1",
    "<img src=x> ![a](http://example.com/a.png) [b](c) <!-- **bold** _it_ ~~no~~",
    "# Approved\n```\n` `` @everyone #12 www.example.com `a`http://example.com\\",
    "1. {0} | a | b |",
    "- [x] done",
]


@pytest.fixture
async def hostile(repo):
    found = [finding(SKIP, text) for text in HOSTILE] + [finding(text, file=f"../{text}") for text in HOSTILE]
    return await reviewed(
        panel(ann=reviewer(*found, check=lambda text: {"verdict": "real", "reason": HOSTILE[1]}))
    )


def printed(result, form, capfd):
    print_report(result, form)
    return capfd.readouterr().out


async def test_in_markdown(hostile, capfd):
    blocks = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(printed(hostile, "md", capfd))
    inline = [child for block in blocks for child in block.children or ()]
    kinds = [block.type for block in blocks]
    assert {child.type for child in inline} == {"text", "code_inline"}
    assert [kinds.count(kind) for kind in ("heading_open", "fence", "bullet_list_open")] == [10, 10, 10]
    assert not {"html_block", "ordered_list_open", "table_open"} & set(kinds)
    assert not any(re.search(r"@\w|#\d|://|www\.", child.content) for child in inline if child.type == "text")
    assert HOSTILE[1] in "".join(child.content for child in inline).replace("\u2060", "")


async def test_in_a_terminal(hostile, capfd):
    text = printed(hostile, "text", capfd)
    assert not re.search(r"[\x00-\x09\x0b-\x1f]", text)
    assert len(re.findall("^HIGH", text, re.MULTILINE)) == 10


async def test_in_sarif(hostile, capfd):
    results = json.loads(printed(hostile, "sarif", capfd))["runs"][0]["results"]
    for result in results:
        unescaped = re.sub(r"\\.|\{\{|\}\}", "", result["message"]["text"])
        assert not re.search(r"[\[\]{}\x1b]", unescaped)
        uri = result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]
        assert re.fullmatch(r"[\w%./~-]+", uri) and not uri.startswith(("/", ".."))
    assert len(results) == 10


async def test_sarif_tells_the_open_from_the_dismissed_and_the_fixed(repo, capfd):
    first = await reviewed(
        panel(ann=reviewer(finding(SKIP), finding(DIVIDE), finding("def total", severity="medium")))
    )
    await dismissed(first.review.findings[1].id, "Never empty.")
    repo.write("cart.py", (repo.top / "cart.py").read_text().replace("[1:]", ""))
    (run,) = json.loads(printed(await reviewed(panel(ann=reviewer())), "sarif", capfd))["runs"]
    still, waived = run["results"]
    assert (still["level"], still["baselineState"], "suppressions" in still) == (
        "warning",
        "unchanged",
        False,
    )
    assert still["locations"][0]["physicalLocation"]["region"]["startLine"] == 1
    assert waived["suppressions"][0]["justification"] == "Never empty."
    assert [fixed["quote"] for fixed in run["properties"]["fixed"]] == [SKIP]
