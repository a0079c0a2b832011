"""The replies and histories that are measured. They are seeded, so every run gets the same ones."""

import random
import re
from collections.abc import Callable

VOCABULARY = (
    "the a of to and in is that for with agent model reply stream buffer token cache queue "
    "server client state value request result change small simple every before after"
)
_WORDS = VOCABULARY.split()
END = "REPLYEND"
NEWEST = "LASTMSG"

History = list[tuple[str, str]]


def words(rng: random.Random, count: int) -> str:
    return " ".join(rng.choices(_WORDS, k=count))


def tokenize(text: str) -> list[str]:
    """Pieces of at most six characters, each with the space before it. Upper-case markers stay whole."""
    return re.findall(r"\s*(?:[A-Z0-9]{4,}|\S{1,6})", text)


def _function(number: int) -> str:
    return f"def step_{number}(queue):\n    return queue.get() + {number}\n"


def _section(rng: random.Random, number: int) -> str:
    text = f"## Section {number}\n\n{words(rng, 40)} **{words(rng, 2)}** `value` {words(rng, 35)}.\n\n"
    text += "".join(f"- {words(rng, 10)}\n" for _ in range(4)) + f"\n{words(rng, 60)}.\n\n"
    return text + (f"```python\n{''.join(map(_function, range(12)))}```\n\n" if number == 4 else "")


# How each kind of reply opens, and the part that it repeats.
_SHAPES: dict[str, tuple[str, Callable[[random.Random, int], str]]] = {
    "mixed": ("REPLYSTART\n\n", _section),
    "list": ("", lambda rng, _: f"- {words(rng, 8)} **{words(rng, 2)}**\n"),
    "table": (
        "| Row | Name | Notes |\n|--:|---|---|\n",
        lambda rng, number: f"| {number} | {words(rng, 2)} | {words(rng, 8)} |\n",
    ),
    "paragraph": ("", lambda rng, _: f"{words(rng, 20)} **{words(rng, 2)}** `value`. "),
    "code block": ("```python\n", lambda _, number: _function(number)),
}


def reply(shape: str = "mixed", tokens: int = 2000, seed: int = 1) -> list[str]:
    """Exactly that many tokens, of which the last is END."""
    text, part = _SHAPES[shape]
    rng, number, count = random.Random(seed), 0, 0
    while count < tokens:
        number += 1
        text += (more := part(rng, number))
        count += len(tokenize(more))
    return [*tokenize(text)[: tokens - 1], f"\n\n{END}"]


def history(count: int) -> History:
    """Alternating roles, each with 600 characters of Markdown. The last starts with NEWEST."""
    rng, messages = random.Random(2), []
    for number in range(count):
        label = NEWEST if number == count - 1 else "Message"
        text = f"{label} {number}: {words(rng, 38)} **{words(rng, 2)}** `value`.\n\n"
        text += "".join(f"- {words(rng, 7)}\n" for _ in range(3)) + "\n"
        if number % 4 == 1:
            text += f"```python\ndef step_{number}(queue):\n    return queue.get()\n```\n\n"
        text += words(rng, 90)[: 599 - len(text)] + "."
        messages.append(("assistant" if number % 2 else "user", text))
    return messages
