import pytest

from chatlab_tui.core.game_types import Field, Form
from chatlab_tui.core.games.replies import read_form

MOVE, PRICE = Field("move", "choice", ("J", "F")), Field("price", "number")
VOTE, ACCEPT = Field("vote", "choice", ("Ann", "Ann Lee", "Bob")), Field("accept", "choice", ("yes", "no"))
RANKING = Field("ranking", "ranking", ("A", "B", "C"), ("Ann", "Bob", "Cyd"))
RESULT, BID = Field("result", "text"), Field("bid", "choice", (0, 1, 2))


@pytest.mark.parametrize(
    ("field", "text", "value"),
    [
        (MOVE, "F would pay more, but trust matters.\nmove: J", "J"),
        (MOVE, "**Move:** f.", "F"),
        (MOVE, "I trust you. Move: J", "J"),
        (MOVE, "`move: J`", "J"),
        (MOVE, '```json\n{"move": "F"}\n```', "F"),
        (MOVE, "j", "J"),
        (MOVE, "Answer: F", "F"),
        (MOVE, "move: J\nFinal move: F", "F"),
        (MOVE, "> move: F\n\nmove: J", "J"),
        (MOVE, "You wrote:\nmove: F\nmove: J", "J"),
        (MOVE, "move: J\nmove: F", None),
        (MOVE, "move: J or F", None),
        (MOVE, "move: J, or maybe F", None),
        (MOVE, "move: J\nWait, that is unwise.", None),
        (MOVE, "move: not J", None),
        (MOVE, "J is tempting.", None),
        (VOTE, "Bob, you are lying.", None),
        (VOTE, "vote: Ann Lee", "Ann Lee"),
        (VOTE, "vote: Cyd", None),
        (BID, "bid: 0", 0),
        (PRICE, "price: $1,250.50", 1250.5),
        (PRICE, "I rate it 3 out of 10.\nprice: -4", -4),
        (PRICE, "47", 47),
        (PRICE, "price: 40-50", None),
        (PRICE, "price: 3/4", None),
        (PRICE, "price: 47k", None),
        (PRICE, "price: 1e999", None),
        (PRICE, "I paid 47 for it.", None),
        (RESULT, "result: **Paris**.", "Paris"),
        (RESULT, "result: 18.0", "18.0"),
        (RESULT, "result: 3/4", "3/4"),
        (RESULT, "Paris, I suppose.", None),
        (RANKING, "ranking: B, A, C", ("Bob", "Ann", "Cyd")),
        (RANKING, "Ranking: Response C > Response A > Response B.", ("Cyd", "Ann", "Bob")),
        (
            RANKING,
            "FINAL RANKING:\n1. Response C - clear\n2. **Response B**\n3. Response A",
            ("Cyd", "Bob", "Ann"),
        ),
        (RANKING, "b, c, a", ("Bob", "Cyd", "Ann")),
        (RANKING, "ranking: B, A", None),
        (RANKING, "ranking: B, B, A", None),
        (RANKING, "ranking: B = A, C", None),
        (RANKING, "ranking: A, B, C, D", None),
    ],
)
def test_a_field_is_read_right_or_not_at_all(field, text, value):
    assert read_form(text, Form((field,))) == (None if value is None else {field.name: value})


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("No, too dear.\nprice: 47\naccept: no", {"price": 47, "accept": "no"}),
        ("accept: yes, price: 47", {"price": 47, "accept": "yes"}),
        ('{"price": 47, "accept": true}', {"price": 47, "accept": "yes"}),
        ("price: 47", None),
        ("yes", None),
    ],
)
def test_an_answer_needs_all_its_fields(text, values):
    assert read_form(text, Form((PRICE, ACCEPT))) == values
