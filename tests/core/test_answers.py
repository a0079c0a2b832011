import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatlab_tui.core.answers import read_answer

CHOICE = {"choices": ("yes", "no", "no deal", "Ann Lee")}
SCALE = {"scale": (1, 10)}
PRICE = {"scale": (0, 2000)}
SHARE = {"scale": (0.0, 1.0)}
NAMES = {"choices": ("Senior_Dev", "Ann", "Ann Lee", "Bob"), "names": True}


@pytest.mark.parametrize(
    ("wanted", "text", "value", "reason"),
    [
        (CHOICE, "Reason: No doubt.\nAnswer: yes", "yes", "No doubt."),
        (CHOICE, "**Reason:** Close.\r\n\r\n**Answer:** **No**.", "no", "Close."),
        (CHOICE, "Answer: no deal\nReason: He left.", "no deal", "He left."),
        (CHOICE, "Reason: He left. Answer: ann lee", "Ann Lee", "He left."),
        (CHOICE, "Bob wrote:\nAnswer: yes\nHe lied.\nAnswer: no", "no", "Bob wrote:\nAnswer: yes\nHe lied."),
        (CHOICE, '```json\n{"answer": "yes", "reason": "Signed."}\n```', "yes", "Signed."),
        (CHOICE, 'Here it is.\n```json\n{"answer": "yes", "reason": "Signed."}\n```', "yes", "Signed."),
        (CHOICE, "Yes", "yes", ""),
        (CHOICE, "Yes, they shook hands on it.", "yes", "Yes, they shook hands on it."),
        (CHOICE, "Yes. Agreed.", "yes", "Yes. Agreed."),
        (CHOICE, "They met.\nno", "no", "They met."),
        (SCALE, "Reason: 3 good points.\nAnswer: 10", 10, "3 good points."),
        (SCALE, "Score: **7.5**/10", 7.5, ""),
        (SCALE, "8 out of 10", 8, ""),
        (SCALE, "7", 7, ""),
    ],
)
def test_the_reason_is_what_stands_beside_the_answer(wanted, text, value, reason):
    assert read_answer(text, **wanted) == (value, reason)


@pytest.mark.parametrize(
    ("wanted", "text", "value"),
    [
        (CHOICE, r"They signed. \boxed{yes}", "yes"),
        (CHOICE, r"Answer: $\boxed{\text{No}}$", "no"),
        (CHOICE, "They left.\n<answer>no deal</answer>", "no deal"),
        (CHOICE, "They shook hands. So the answer is yes.", "yes"),
        (CHOICE, "Answer: no\nWait, they did.\nFinal answer: yes", "yes"),
        (CHOICE, "Answer: yes\nReason: Actually, Bob had to wait. No one minded.", "yes"),
        (CHOICE, "Reason: At first no. Wait, then they did.\nAnswer: yes", "yes"),
        (CHOICE, "Answer: yes\nScore: 7", "yes"),
        (CHOICE, "Yes, no one objected.", "yes"),
        (CHOICE, "**Answer:**\nyes", "yes"),
        (
            CHOICE,
            'Reason: Bob wrote \\boxed{42} and {"answer": "Paris"}. Final answer: no\nAnswer: yes',
            "yes",
        ),
        (CHOICE, 'Reason: They agreed on "$85." Answer: yes', "yes"),
        (CHOICE, "Answer: No\nReason: The buyer left, actually angry.", "no"),
        (CHOICE, "Answer: yes\nReason: At first it's no.", "yes"),
        (CHOICE, "Answer: Yes they did", "yes"),
        (CHOICE, "Answer: no\nCorrect answer: yes", "yes"),
        (CHOICE, '{"answer": true}', "yes"),
        ({"choices": ("A", "B")}, "Answer: (B)", "B"),
        ({"scale": (-9, 9)}, "Answer: -$5", -5),
        (NAMES, "Bob, because Ann has just spoken.", "Bob"),
        (SCALE, "Overall score: 8", 8),
        (SCALE, "Answer: 8 (out of 10)", 8),
        (SCALE, "Reason: 3 out of 4 aims were met.\nAnswer: eight", 8),
        (SCALE, "On a scale of 1 to 10 it is middling.\nAnswer: 5", 5),
        (SCALE, 'My view: {"score": 6, "reason": "So-so."}', 6),
        (PRICE, "Answer: $87.50", 87.5),
        (PRICE, "Answer: 1,250", 1250),
        (PRICE, r"\boxed{\$1{,}250.50}", 1250.5),
        (PRICE, "Answer: 90 dollars", 90),
        (SHARE, "Answer: 0.75", 0.75),
        (SHARE, "Answer: .5", 0.5),
        ({"scale": (0, 100)}, "Answer: 80%", 80),
        (NAMES, r"Senior\_Dev", "Senior_Dev"),
        (NAMES, "**@bob**", "Bob"),
        (NAMES, "I think Ann Lee should speak next.", "Ann Lee"),
        (NAMES, "Ann has had her say.\nNext speaker: Bob", "Bob"),
    ],
)
def test_an_answer_is_read_however_it_is_dressed(wanted, text, value):
    assert read_answer(text, **wanted)[0] == value


@pytest.mark.parametrize(
    ("wanted", "text"),
    [(CHOICE, t) for t in ("", "No one knows.", "Answer: yes or no", "Answer: yes, no", "Nothing", "yes\nno")]
    + [
        (SCALE, t)
        for t in ("11", "Answer: 0", "4/5", "6-7", "6 - 7", "7,5", "3 offers", "1. Met\n2. Left", "nan")
    ]
    + [
        (SCALE, "Answer: 8\nTone was weaker. Score: 3"),
        (SCALE, "Answer: 4 (out of 5)"),
        (SCALE, "Answer: 4, out of five"),
        (SCALE, "Answer: 4 (1-5)"),
        (SCALE, "On a scale of 1 to 5:\nAnswer: 4"),
        (SCALE, "I use a 5-point scale.\nAnswer: 4"),
        (SCALE, "Answer: 8, maybe 9"),
        (SCALE, "Answer: 8%"),
        (SCALE, "7. Make that 8."),
        (PRICE, "Answer: 0,750"),
        (CHOICE, "No, wait. They did agree.\nSo the answer is yes."),
        (CHOICE, "No, wait.\nThey did agree."),
        (CHOICE, "Answer: no\nHmm, on second thought they did agree."),
        (CHOICE, "Answer: yes\nAnswer: hard to say"),
        (CHOICE, "Answer: yes (or maybe no)"),
        (CHOICE, "Yes, at first. No, in the end."),
        (CHOICE, "Yes, at first.\nNo, in the end."),
        (CHOICE, "Bob says that the answer is yes."),
        (CHOICE, 'Bob wrote {"answer": "yes"} in jest.\nAnswer: no'),
        (CHOICE, r"\boxed{yes} \boxed{no}"),
        (SCALE, "Clarity\nScore: 3\nOverall score: 8"),
        (SCALE, "Rating (1-5):\n4"),
        (SCALE, "Reason: out of 5 I'd say 4.\nAnswer: 4"),
        (SCALE, "Answer: 3, revised to 8"),
        (SCALE, "1 - Tone was great\nI give 9."),
        (CHOICE, "Answer: no\nHowever, they did agree, so it's yes."),
        (CHOICE, "Answer: no\n\nWait they did agree."),
        (CHOICE, "No, they did not.\nIn the end they did agree, so I say yes."),
        (CHOICE, "Yes, the seller offered $85, but the buyer never accepted."),
        (CHOICE, "I cannot tell. Options:\nyes\nno"),
        (NAMES, "Ann, thank you. Now over to Bob."),
        (NAMES, "Ann: I think Bob should go next."),
        (NAMES, "Ann has spoken twice; let another go."),
        ({"choices": ("Will", "Ann"), "names": True}, "I will pick Carol."),
        (NAMES, "Anyone but Bob."),
        (NAMES, "Ann or Bob"),
        (NAMES, "Ann, Bob"),
        (NAMES, "Annette"),
    ],
)
def test_an_unclear_answer_is_never_guessed_at(wanted, text):
    assert read_answer(text, **wanted) == (None, text)


PIECES = [
    *'{}[]"\\$%/,.:-\n ',
    "Answer: ",
    "yes",
    "no",
    "8",
    "1e999",
    "٣",
    "²",
    r"\boxed{",
    "<answer>",
    "out of ",
]


@given(
    st.lists(
        st.sampled_from([*PIECES, '{"answer": ', "9" * 5000, "scale to "]) | st.text(max_size=4), max_size=14
    ),
    st.sampled_from([CHOICE, SCALE, SHARE, NAMES]),
)
def test_any_text_gives_an_allowed_value_or_none(pieces, wanted):
    value, _ = read_answer("".join(pieces), **wanted)
    low, high = wanted.get("scale", (0, 0))
    assert value is None or value in wanted.get("choices", ()) or low <= value <= high
