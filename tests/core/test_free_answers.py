import pytest

from chatlab_tui.core.answers import read_field
from chatlab_tui.core.free_answers import same_answer
from chatlab_tui.core.game_types import Field
from chatlab_tui.core.games.tables import count


def read(said):
    return read_field(f"Some steps.\nresult: {said}", Field("result", "text"))


@pytest.mark.parametrize(
    ("said", "gold"),
    [
        ("1,000", "1000"),
        ("0.50", ".5"),
        ("**paris.**", "Paris"),
        ("Paris!", "paris"),
        ("five", "5"),
        ("(B)", "B"),
        ("b)", "B"),
        ('"Monday".', "Monday"),
        ("<Monday>", "Monday"),
        ("$x+1$", "x+1"),
        ("95 minutes", "95"),
        ("**21** handshakes", "21"),
        ("3 months", "3"),
        ("1 hour", "1 hours"),
        ("$60", "60"),
        (r"\$60.00", "60 dollars"),
        ("-$5", "−5"),
        ("50%", "50 percent"),
        ("1e-07", "0.0000001"),
        ("<", "<"),
        ("<5", "<5"),
        ("[0,1)", "[0,1)"),
        ("9,007,199,254,740,993", "9007199254740993"),
    ],
)
def test_an_answer_in_another_spelling_is_the_same(said, gold):
    assert same_answer(str(read(said)), gold)


@pytest.mark.parametrize(
    ("said", "gold"),
    [
        ("<5", ">5"),
        (">5", "5"),
        ("5!", "5"),
        ("n!", "n"),
        ("f'", "f"),
        ("A*", "A"),
        ("-5", "5"),
        ("5²", "52"),
        ("£5", "$5"),
        ("5 euros", "5 dollars"),
        ("2 hours", "2 minutes"),
        ("[0,1)", "[0,1]"),
        ("(0,1)", "[0,1]"),
        ("5 million", "5"),
        ("3 fifths", "3"),
        ("2 thirds", "2"),
        ("2 pi", "2"),
        ("5 or 6", "5"),
        ("5/10", "5"),
        ("9007199254740993", "9007199254740992"),
        ("0.12345678901234567", "0.12345678901234568"),
    ],
)
def test_a_sign_a_unit_or_a_digit_tells_answers_apart(said, gold):
    assert read(said) is not None and not same_answer(str(read(said)), gold)


def test_an_answer_is_kept_as_it_was_given():
    assert [read(said) for said in ("[0,1)", "**£5**", "1,000.", "**")] == ["[0,1)", "£5", 1000, None]


def test_a_vote_counts_the_same_answers_together():
    tally, _ = count([read(said) for said in ("95 minutes", ">95", "95", "<95", "95.0")])
    assert (tally.winner, tally.totals) == (95, {"95": 3, ">95": 1, "<95": 1})
