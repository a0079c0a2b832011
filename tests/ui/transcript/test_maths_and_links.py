import pytest

from chatlab_tui.text import looks
from chatlab_tui.text.inline import parse_inline
from chatlab_tui.text.lines import plain
from chatlab_tui.text.markdown.document import READING_WIDTH, Document


def shown(text, width=60):
    (document := Document(width)).update(text)
    return [plain(line.margin + line.spans) for line in document.lines]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r"$x^2 + y_1 = \frac{a+b}{2c}$.", "x² + y₁ = (a+b)/(2c)."),
        (r"\(\sqrt{2} \le \pi r^{2}\)", "√2 ≤ π r²"),
        (r"$e^{i\pi}$ and $90^\circ$ and $\boxed{18}$", "e^(iπ) and 90° and 18"),
        (r"**so $n$ is $5\% \cdot m$**", "so n is 5% · m"),
    ],
)
def test_common_maths_is_unicode(source, expected):
    assert shown(source) == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "$5 and $10",
        "$5-$10",
        "$HOME/$PATH",
        "${a}$b",
        r"$\unknown{x}$",
        r"\[a\]",
        r"$\frac{1$",
        "20$ or 30$",
        "$$",
        "$5, or x=$y",
    ],
)
def test_anything_else_stays_as_written(text):
    assert shown(text) == [text]


def test_a_displayed_formula_takes_its_own_lines():
    assert shown("So\n$$\n\\begin{aligned} a &= b \\\\ c &= d^2\n\\end{aligned}\n$$\nholds") == [
        "So",
        "  a = b",
        "  c = d²",
        "holds",
    ]


def test_code_wraps_after_a_comma_with_a_mark_and_prose_at_a_reading_width():
    assert shown("```\ncall(first_argument, second_argument)\n```", 30) == [
        " call(first_argument, ",
        "↪second_argument)",
    ]
    assert max(map(len, shown("word " * 100, 200))) <= READING_WIDTH


@pytest.mark.parametrize(
    ("text", "addresses"),
    [
        ("[a **b**](https://example.com/é)", {"https://example.com/%C3%A9"}),
        ("https://example.com/a", {"https://example.com/a"}),
        ("[a](file:///etc/passwd)", set()),
    ],
)
def test_only_web_links_can_be_clicked(text, addresses):
    assert {looks.address_of(look) for _, look in parse_inline(text)} - {""} == addresses
