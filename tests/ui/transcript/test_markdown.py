import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len

from chatlab_tui.text import looks
from chatlab_tui.text.lines import joined
from chatlab_tui.text.markdown.document import PIECE, Document


def render(text, width=40, finished=True, verbatim=False):
    document = Document(width, verbatim)
    document.update(text, finished)
    return document.lines


def drawn(lines):
    return ["".join(text for text, _ in line.margin + line.spans).rstrip() for line in lines]


def words_with(flag, text):
    return [part for line in render(text, 200) for part, look in line.spans if look & flag]


FRAGMENTS = [
    *["\n", "\n", "\n", "\n\n", "\r\n", " ", "  ", "\t", "word ", "x", "a_b", "\x1b[31m", "\r"],
    *["*", "**", "_", "`", "~~", "\\", "[a](http://b.c)", "[", "](", "# ", "> ", "- ", "  - ", "12. ", "---"],
    *["\n```\n", "\n```python\n", "\n  ```js\n", '"""', "/*", "def f(): ", "|", "| a | b |\n", "- [x] "],
    *["李白", "床前明月光，", "🎉", "👩‍👩‍👧", "❤️", "e\u0301", "\u200d", "\ufe0f", "🇫🇷"],
    *["\n| 名 | n |\n|:-:|--:|\n", "| 李白 🎉 | 1 |\n" * 7, "| a longer cell than any before it | 22 |\n"],
    *["x = 1\n" * 9, "some **bold words** and `a b` " * 30, "明" * 800, "y" * 800, " " * 800],
]
TEXTS = st.lists(st.sampled_from(FRAGMENTS), min_size=12, max_size=40).map("".join)


@pytest.mark.slow
@settings(max_examples=250)
@given(TEXTS, st.integers(8, 130), st.lists(st.floats(0, 1), max_size=8), st.booleans())
def test_streamed_output_equals_the_text_rendered_at_once(text, width, cuts, verbatim):
    document = Document(width, verbatim)
    for end in sorted(int(cut * len(text)) for cut in cuts):
        document.update(text[:end], finished=False)
        assert document.lines == render(text[:end], width, False, verbatim)
    document.update(text)
    assert document.lines == render(text, width, True, verbatim)
    for line in document.lines:
        parts = [part for part, _ in line.margin + line.spans]
        assert sum(map(cell_len, parts)) <= width
        assert not {"\x1b", "\r", "\n", "\t"} & set("".join(parts))


def test_every_prefix_matches_when_text_arrives_a_character_at_a_time():
    table = "| a | b |\n|---|---|\n" + "".join(f"| {n} | {'w' * n} |\n" for n in range(15))
    text = f"# T\r\n\n- a\n  ```py\n  x = '''\n\n  '''\n  ```\n> q\n>\n> r\n\n{table}after | it\n\nend **b**"
    document = Document(30)
    for end in range(len(text) + 1):
        document.update(text[:end], finished=False)
        assert document.lines == render(text[:end], 30, finished=False)


def test_text_that_is_taken_back_is_redrawn():
    document = Document(40)
    document.update("thinking\naloud\n", finished=False)
    document.update("Answer", finished=False)
    assert drawn(document.lines) == ["Answer"]


@given(
    st.lists(st.sampled_from(["word", " ", "  ", "李白", "，", "🎉", "e\u0301", "x" * 900])),
    st.integers(8, 90),
)
def test_wrapping_loses_nothing(parts, width):
    text = "a" + "".join(parts) + "z"
    assert joined(render(text, width)) == text + "\n"


@pytest.mark.parametrize(
    "text",
    [
        *[
            "[Bob]: hi",
            "[/INST]",
            "x[i]",
            "f[i](x)",
            "List<int>",
            "<thinking>",
            "a_b_c",
            "2 * 3 * 4",
            "2*3*4",
        ],
        *["__init__", "f(*args, **kwargs)", '"*.py" or "*.js"', "C:\\Users\\me", "#hashtag", "-5 degrees"],
        *["&amp;", "a | b", "**unclosed", "~5 to ~7", "2**8 and 3**2", ">= 3"],
    ],
)
def test_shown_as_written(text):
    assert drawn(render(text)) == [text]


def test_inline_markup():
    text = "**bold *both*** _it_ ~~gone~~ `a*b*` [site](https://x.org/a_(b)) \\*plain\\* 很**好**的"
    assert drawn(render(text, 200)) == ["bold both it gone a*b* site (https://x.org/a_(b)) *plain* 很好的"]
    assert words_with(looks.BOLD, text) == ["bold ", "both", "好"]
    assert words_with(looks.ITALIC, text) == ["both", "it"]
    assert words_with(looks.STRIKE, text) == ["gone"]
    assert words_with(looks.UNDERLINE, text) == ["site"]


def test_emphasis_survives_in_a_paragraph_of_many_pieces():
    assert "*" not in joined(render("plain **two bold words** " * 500))


def test_blocks():
    text = (
        "# Title\none\ntwo\n\n\n\n1. first item that wraps\n   - inner\n- [x] done\n\n> said\n> > twice\n***"
    )
    assert drawn(render(text, 20)) == [
        *["Title", "━━━━━", "one", "two", "", "1. first item that", "   wraps", "   ◦ inner", "☑ done", ""],
        *["│ said", "│ │ twice", "─" * 20],
    ]


def test_control_codes_and_tabs():
    assert drawn(render("a\x1b]0;x\x07\tb\x9b")) == ["a␛]0;x␇ b�"]


def test_code_is_highlighted_and_never_parsed():
    lines = render("```python\nif **x**:\n\treturn 'a'\n```\nafter")
    assert drawn(lines) == [" python", " if **x**:", "     return 'a'", "after"]
    assert ("'a'", looks.STRING | looks.SHADED) in lines[2].spans


def test_a_long_string_stays_a_string():
    lines = render('```python\nx = """\n' + "if text\n" * 40 + '"""\n```')
    assert {line.spans for line in lines[2:42]} == {(("if text", looks.STRING | looks.SHADED),)}


TABLE = "| Army | Men | Note |\n|---|--:|---|\n| French | 73,000 | came up late |\n| 普鲁士 | 5 | ok |"


def test_a_table_at_three_widths():
    assert drawn(render(TABLE, 40)) == [
        "Army       Men  Note",
        "──────  ──────  ────────────",
        "French  73,000  came up late",
        "普鲁士       5  ok",
    ]
    assert drawn(render(TABLE, 24))[2:4] == ["French  73,000  came up", "                late"]
    assert drawn(render(TABLE, 20))[:4] == ["Army: French", "Men: 73,000", "Note: came up late", ""]


def test_a_long_table_keeps_its_widths_until_it_closes():
    start = "| a | b |\n|---|---|\n" + "| 1 | 2 |\n" * 20
    wider = start + "| a much wider cell | 2 |\n"
    assert render(wider, finished=False)[:22] == render(start, finished=False)
    assert drawn(render(wider + "\n", finished=False))[-1] == "a much wider cell  2"


@pytest.mark.parametrize(
    ("opening", "unit"),
    [
        ("", "- an item\n"),
        ("| a | b |\n|-|-|\n", "| 1 | 2 |\n"),
        ("", "a few words "),
        ("```c\n", "x = 1;\n"),
    ],
)
def test_a_long_block_is_not_read_again_as_it_grows(opening, unit, monkeypatch):
    document, text = Document(80), opening + unit * 2000
    document.update(text, finished=False)
    read, places = Document._read, []
    monkeypatch.setattr(Document, "_read", lambda self, at, *rest: places.append(at) or read(self, at, *rest))
    document.update(text + unit, finished=False)
    assert min(places) >= len(text) - PIECE


@pytest.mark.parametrize("unit", [">", "> - ", "*", "*a ", "**a _b ", "[", "[a](", "`", "|", "x", "1. "])
def test_hostile_lines_fit_and_finish(unit):
    lines = render(unit * (100_000 // len(unit)) + " end", 60)
    assert max(map(len, drawn(lines))) <= 60
    assert drawn(lines)[-1].endswith("end")


@pytest.mark.parametrize("columns", [30, 300])
def test_a_wide_table_of_short_rows_does_not_multiply(columns):
    text = "|abc" * columns + "\n" + "|-" * columns + "\n" + "|x\n" * 500
    assert len(render(text)) < 1100


def test_marks_with_no_width_do_not_pile_up_on_one_row():
    assert max(len(line.text) for line in render("\u0301" * 50_000)) <= 2 * PIECE


def test_no_lexer_loads_until_code_needs_one():
    script = (
        "import sys; from chatlab_tui.text.markdown.document import Document;"
        "Document(40).update('**a**\\n```\\nb\\n```'); sys.exit('pygments.lexers.python' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
