"""The one reader of a model's answer to a closed question. It gives the right value, or none.

`questions.py` reads the answer to one question, as a judge or a moderator gives it, and `fields.py` reads
the `name: value` lines of a game. Both find the places where an answer may stand (`candidates.py`), read a
value at each (`values.py`), and give up if the reply casts doubt on it (`doubts.py`).
"""

from chatlab_tui.core.answers.fields import read_field
from chatlab_tui.core.answers.questions import read_answer
from chatlab_tui.core.answers.values import comparable

__all__ = ["comparable", "read_answer", "read_field"]
