import pytest

from chatlab_tui.core.answers import read_answer, read_field
from chatlab_tui.core.free_answers import is_expected, same_answer
from chatlab_tui.core.game_types import Field
from chatlab_tui.core.games.tables import count


def read(said):
    return read_field(f"Some steps.\nresult: {said}", Field("result", "text"))


@pytest.mark.parametrize(
    ("said", "gold"),
    [
        ("1,000", "1000"),
        ("0.5", ".5"),
        ("18.0", "18"),
        ("$3.10", "3.1"),
        ("７", "7"),
        ("cafe\u0301", "Café"),
        ("**paris.**", "Paris"),
        ("Paris!", "paris"),
        ("five", "5"),
        ("(B)", "B"),
        ("b)", "B"),
        ('"Monday".', "Monday"),
        ("<Monday>", "Monday"),
        ("$x+1$", "x+1"),
        ("95 minutes", "95"),
        ("**21** Handshakes", "21 handshakes"),
        ("3 months", "3"),
        ("1 hour", "1 hours"),
        ("$60", "60"),
        (r"\$60.00", "60 dollars"),
        ("-$5", "−5"),
        ("50%", "50 percent"),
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
        ("3.10", "3.1"),
        ("1.200", "1.2"),
        ("007", "7"),
        ("1e3", "1000"),
        ("x²", "x2"),
        ("año", "ano"),
        ("Maße", "Masse"),
        ("5 mW", "5 MW"),
        ("2 lakhs", "2"),
        ("5 millones", "5"),
        ("5 billions", "5"),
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
    assert not is_expected(str(read(said)), gold)


def test_an_answer_is_kept_as_it_was_given():
    assert [read(said) for said in ("[0,1)", "**£5**", "1,000.", "**")] == ["[0,1)", "£5", "1,000", None]
    assert [read(said) for said in ("3.10", "007", "7", "five")] == ["3.10", "007", 7, "five"]
    assert read_field('{"result": 3.10}', Field("result", "text")) == "3.10"


def test_a_vote_counts_the_same_answers_together():
    tally, _ = count([read(said) for said in ("95 minutes", ">95", "95", "<95", "95.0")])
    assert (tally.winner, tally.totals) == (95, {"95": 3, ">95": 1, "<95": 1})


@pytest.mark.parametrize(
    ("answers", "winner", "totals"),
    [
        (("3.1", "3.10", "3.10"), "3.10", {"3.10": 2, "3.1": 1}),
        (("3.1", "3.10"), None, {"3.1": 1, "3.10": 1}),
        (("95", "95 minutes", "95 hours"), None, {"95": 1, "95 minutes": 1, "95 hours": 1}),
        (("$5", "5", "£5", "5 dollars"), "$5", {"$5": 2, "5": 1, "£5": 1}),
        (("Paris", "Pa\u00adris\u200b", "Rome"), "Paris", {"Paris": 2, "Rome": 1}),
    ],
)
def test_a_vote_merges_only_what_is_surely_the_same(answers, winner, totals):
    tally, _ = count([read(said) for said in answers])
    assert (tally.winner, tally.totals) == (winner, totals)


def test_a_number_field_counts_numbers():
    tally, _ = count([read_field(f"n: {said}", Field("n", "number")) for said in ("3.1", "3.10")])
    assert (tally.winner, tally.totals) == (3.1, {"3.1": 2})


@pytest.mark.parametrize(
    ("answer", "expected", "question", "right"),
    [
        ("18.0", "18", "", True),
        ("$18", "18", "", True),
        ("2.50", 2.5, "", True),
        (2.5, "2.50", "", True),
        ("0.0000001", 1e-07, "", True),
        ("21 handshakes", "21", "How many handshakes are there?", True),
        ("12 km", "12", "How far is it, in km?", True),
        ("12 km", "12 miles", "In km or in miles?", False),
        ("5 million", "5", "A town of 2 million has how many parks?", False),
    ],
)
def test_an_expected_number_may_come_with_the_unit_that_was_asked_for(answer, expected, question, right):
    assert is_expected(answer, expected, question) is right


@pytest.mark.parametrize(
    "unseen", "\u200b\u200c\u200d\u2060\ufeff\u00ad\u200e\u202a\u2066\ufe0f\u034f\u3164\u2800\x00\U000e0041"
)
@pytest.mark.parametrize("form", ["Answer:{0}yes", "{0}Ans{0}wer{0}: {0} y{0}es{0}", "Answer:\u00a0{0}\nyes"])
def test_invisible_characters_do_not_hide_an_answer(form, unseen):
    text = form.format(unseen)
    assert read_answer(text, ("yes", "no"))[0] == "yes"
    assert read_field(text, Field("answer", "choice", ("yes", "no"))) == "yes"
    assert read_field(text, Field("answer", "text")) == "yes"
    assert read_answer(f"Score:{unseen}1{unseen}0", scale=(1, 10))[0] == 10
    assert read(unseen) is None


@pytest.mark.parametrize("word", ["👩\u200d🔬", "❤\ufe0f", "می\u200cروم"])
def test_a_joiner_that_is_part_of_the_spelling_stays(word):
    assert read(word) == word
