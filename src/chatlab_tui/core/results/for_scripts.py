"""Holding a result to what its question expected, and taking a block of code out of it."""

import re

import msgspec
from msgspec.structs import replace

from chatlab_tui.core.answers.expectations import read_reply
from chatlab_tui.core.cast import Setup
from chatlab_tui.core.expected import Expected
from chatlab_tui.core.free_answers import same_answer
from chatlab_tui.core.results.parts import Result
from chatlab_tui.text import one_line
from chatlab_tui.text.code_blocks import code_blocks

_CONTROL = re.compile("[\x7f-\x9f]")  # which JSON allows as they are, and a terminal may obey


def held_to(expected: Expected, result: Result, setup: Setup) -> Result:
    """Return the result as far as it meets these expectations. With a schema, its output is JSON or None."""
    if not result.complete:
        return result if expected.schema is None else replace(result, output=None)

    faults = []
    shortfalls = []
    json_texts = []
    for reply in result.messages:
        name = setup.speaker(reply.speaker).name
        reading = read_reply(reply.text, expected)
        if reading.fault:
            faults.append(f"{name}'s reply {reading.fault}.")
        else:
            shortfalls += _shortfalls(name, reading.values, expected)
            json_texts.append(reading.json_text)
    if not result.messages:  # the output is the value of one field, which is the one that is required
        values = dict.fromkeys(expected.values, result.output or "")
        shortfalls += _shortfalls("The protocol", values, expected)

    output = result.output
    if expected.schema is not None:
        output = None if faults else _as_json_output(json_texts)
    return replace(
        result,
        output=output,
        complete=not faults,
        fails_requirement=bool(shortfalls),
        problems=(*result.problems, *faults, *shortfalls),
    )


def _shortfalls(who: str, values: dict[str, str], expected: Expected) -> list[str]:
    return [
        f'{who} gave "{name}: {one_line(values[name], 80)}", and "{wanted}" is required.'
        for name, wanted in expected.values.items()
        if not same_answer(values[name], wanted)
    ]


def _as_json_output(texts: list[str]) -> str:
    """Several answers get a line each. Only spaces are changed, so every number keeps its digits."""
    indent = 2 if len(texts) == 1 else 0
    output = "\n".join(msgspec.json.format(text, indent=indent) for text in texts)
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", output)


def first_code_block(result: Result) -> Result:
    """Return the result with only the first fenced block of its output. With none, it has no output."""
    if result.output is None:
        return result
    blocks = code_blocks(result.output)
    if blocks:
        return replace(result, output=blocks[0].content.removesuffix("\n"))
    problems = (*result.problems, "The reply has no fenced block of code.")
    return replace(result, output=None, complete=False, problems=problems)
