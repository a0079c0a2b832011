import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chatlab_tui.core.replies.cleaning import Cleaned, Cleaner
from tests.support.reasoning import MARKED


def clean(*chunks, name="Ann", shown="brackets"):
    cleaner = Cleaner(name, ["Bob", "Duke of Wellington", "C++"], shown)
    for chunk in chunks:
        cleaner.feed(chunk)
        cleaner.result(final=False)
    return cleaner.result()


LABELS = [
    "[Ann]:",
    "Ann:",
    "**Ann:**",
    "**Ann**:",
    "**[Ann]:**",
    "[**Ann**]:",
    "_ann_ :",
    "[ ANN ] :",
    "[Ann:]",
]


@pytest.mark.parametrize("label", [*LABELS, "[Ann]: Ann:", "\n Ann:\n\n[Ann]:\n", "Ann："])
def test_the_own_label_never_shows_however_it_is_dressed(label):
    cleaner = Cleaner("Ann", ["Bob"], "brackets")
    for character in f"{label} Hi \n":
        cleaner.feed(character)
        assert "Hi".startswith(cleaner.result(final=False).text)
    assert cleaner.result() == Cleaned("Hi")


@pytest.mark.parametrize("name", ["李白", "C++", "Duke of Wellington", "a.b (c)", "x_y", "[/INST]"])
def test_any_name_is_legal(name):
    assert clean(f"[{name}]: {name}: Hi", name=name).text == "Hi"


@pytest.mark.parametrize(
    "text",
    [
        "Anna: a different name",
        "Ann thinks so: yes",
        "Scores\nAnn: 3\nBob: 2",
        "Bob: what do you think?",
        "He said [Bob]: no",
        "```\n[Bob]: I agree.\n[Ann]: So do I.\n<think>x</think>\n```\nDone.",
        "- ~~~~\n[Bob]: still code\n~~~\n[Bob]: and this\n~~~~",
        "[Bob](https://example.com): a link",
        "Use the <think> tag, and end it with </think>.",
        "It ends at `</think>`.",
        "One.\n\nStrip the </think> tag.",
        "Write `<think>plan</think>` first.",
        "Here is my thought process: I counted, and it is 4.",
        "analysis of the data comes first.",
        "<answer>4</answer>",
        "Here are my reasoning steps:\n1. Add.",
        "analysisResult = run(data)",
        "Use text.split('</think>')[-1] to drop it.",
        "Mistral uses [/THINK] to close.",
        "Wrap it in <reasoning></reasoning> tags.",
        "Use <think> to open and </think> to close.",
        "Two tags matter. <think> opens the block.\nThe rest follows.",
        "A",
        "**",
    ],
)
def test_what_is_no_label_stays(text):
    assert clean(text) == Cleaned(text)


@pytest.mark.parametrize("label", ["[Bob]:", "**[Bob]:**", "**[Bob]**:", "  [bob]:", "**[Bob]:"])
def test_a_reply_is_cut_where_it_speaks_for_another(label):
    assert clean(f"Yes.\n{label} I agree.\nMore.") == Cleaned("Yes.", cut_at="Bob")


def test_only_the_form_that_was_shown_cuts():
    assert clean("Yes.\nBob: No.", shown="bare") == Cleaned("Yes.", cut_at="Bob")
    assert clean("Yes.\n[Bob]: No.", shown="none").text == "Yes.\n[Bob]: No."


def test_inline_code_of_three_backticks_opens_no_block():
    assert clean("```x``` is code.\n[Bob]: No.").cut_at == "Bob"


@pytest.mark.parametrize(
    "raw",
    [
        "<think>plan</think>Ann: Hi",
        "Ann: <think>\nplan\n</think>\n\nHi",
        "plan\n</think>\nHi",
        "plan</think>Hi",
    ],
)
def test_reasoning_is_kept_apart(raw):
    assert clean(raw) == Cleaned("Hi", "plan")


def test_reasoning_in_mid_line_is_kept_apart_too():
    assert clean("Sure. <think>plan</think> I offer 5.") == Cleaned("Sure. I offer 5.", "plan")


def test_emphasis_that_goes_on_past_the_label_stays():
    assert clean("**Ann: Hi**").text == "**Hi**"


def test_reasoning_that_never_closes_is_no_reply():
    assert clean("<think>plan\n[Bob]: x") == Cleaned("", "plan\n[Bob]: x", open_mark="<think>")


def test_surrogates_are_joined_across_chunks_or_replaced():
    assert clean("a\ud83d", "\ude00 b\ud83d").text == "a😀 b\ufffd"


FRAGMENTS = [
    *LABELS,
    "[Bob]:",
    "Bob:",
    "\n",
    "\r\n",
    " ",
    "```",
    "<think>",
    "</think>",
    "Hi",
    "*",
    "[",
    "\ud83d",
]


@pytest.mark.slow
@settings(max_examples=500)
@given(
    st.lists(st.sampled_from(FRAGMENTS)).map("".join),
    st.data(),
    st.sampled_from(["none", "brackets", "bare"]),
)
def test_cleaning_does_not_depend_on_chunk_boundaries(raw, data, shown):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(raw)))))
    chunks = [raw[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert clean(*chunks, shown=shown) == clean(raw, shown=shown) == clean(*raw, shown=shown)


@pytest.mark.parametrize("reply", MARKED)
def test_every_familys_reasoning_is_set_apart(reply):
    whole = clean(reply)
    assert whole.text == "I ask 90." and "Floor 40." in whole.reasoning
    assert clean(*reply) == whole


@pytest.mark.parametrize("reply", [reply for reply in MARKED if reply[0] in "<[◁"])
def test_reasoning_that_is_broken_off_anywhere_stays_apart(reply):
    cleaner = Cleaner("Ann")
    for character in reply:
        cleaner.feed(character)
        assert "I ask 90.".startswith(cleaner.result(final=False).text)
        assert "40" not in cleaner.result().text
