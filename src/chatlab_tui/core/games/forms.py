"""Asking for an answer's fields: in words, as a JSON schema, and as a grammar."""

import json
from collections.abc import Mapping
from typing import Any

from chatlab_tui.core.game_types import Field, Form, label_of

_MOST_PERMUTED = 8  # choices; a grammar for more could not keep each to once
# A colon could pass for a field's, so it needs a digit after it, as in 9:40.
_SENTENCE_RULE = r"sentence ::= [^\n.!?: <\[] ([^\n.!?:] | [.:] [0-9]){2,250} [.!?]"
_NUMBER = '"-"? [0-9]{1,10} ("." [0-9]{1,4})?'
_FEW_WORDS = r'([^\n:] | ":" [0-9]){1,60}'


def _allowed_values(field: Field) -> str:
    choices = ", ".join(map(str, field.choices))
    if field.kind == "choice":
        return f"exactly one of {choices}"
    if field.kind == "ranking":
        return f"all of {choices}, best first, with commas between them"
    if field.kind == "number":
        return "a number"
    return "your answer, in as few words as it takes"


def form_cue(form: Form, words: int | None) -> str:
    """What is asked of the reply's length and its last lines."""
    sentences = []
    if words:
        sentences.append(f"Use at most {words} words.")
    if form.schema is not None:
        sentences.append(json_cue(form))
    elif form.fields:
        lead = "Reply with only" if words == 0 else "End with"
        lines = [f'a line that starts with "{f.name}:" and gives {_allowed_values(f)}' for f in form.fields]
        sentences.append(f"{lead} {'; then '.join(lines)}.")
    return " ".join(sentences)


def json_cue(form: Form) -> str:
    if form.schema is not None:
        return f"Reply with one JSON object that fits this schema: {json.dumps(form.schema)}"
    wanted = "; ".join(f'"{field.name}" is {_allowed_values(field)}' for field in form.fields)
    return f"Give it as JSON, where {wanted}."


def label_key(form: Form, names: Mapping[str, str]) -> str:
    """Who stood behind each label of an anonymous question."""
    return ", ".join(f"{label_of(index)} is {names[author]}" for index, author in enumerate(form.authors))


def schema_of(form: Form) -> dict[str, Any]:
    """It keeps to the part of JSON Schema that every vendor takes."""
    if form.schema is not None:
        from chatlab_tui.core.answers.json_answers import with_all_required

        return with_all_required(form.schema)
    properties = {field.name: _field_schema(field) for field in form.fields}
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _field_schema(field: Field) -> dict[str, Any]:
    if not field.choices:
        return {"type": "number" if field.kind == "number" else "string"}
    one_choice = {"type": "string", "enum": [str(choice) for choice in field.choices]}
    if field.kind == "ranking":
        return {"type": "array", "items": one_choice}
    return one_choice


def grammar_of(form: Form, words: int | None) -> str:
    """A GBNF grammar for a few sentences, and then a line for each field."""
    rules = [_SENTENCE_RULE]
    lines = []
    if words != 0:
        more_sentences = min((words or 60) // 20, 9)
        lines.append(f'sentence (" " sentence){{0,{more_sentences}}}')
    for number, field in enumerate(form.fields):
        choices = [_literal(str(choice)) for choice in field.choices]
        if field.kind == "ranking" and len(choices) <= _MOST_PERMUTED:
            rules += _permutation_rules(f"r{number}", choices)
            value = f"r{number}-{2 ** len(choices) - 1}"
        elif choices:
            value = f"({' | '.join(choices)})"
            if field.kind == "ranking":
                value += f' (", " {value}){{{len(choices) - 1}}}'
        else:
            value = _NUMBER if field.kind == "number" else _FEW_WORDS
        lines.append(f"{_literal(field.name + ': ')} {value}")
    root = "root ::= " + ' "\\n" '.join(lines)
    return "\n".join([root, *rules])


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _permutation_rules(prefix: str, choices: list[str]) -> list[str]:
    """One rule for each set of choices that is left to place. A rule's number has a bit for each of them."""
    rules = []
    for left in range(1, 2 ** len(choices)):
        ways = []
        for index, choice in enumerate(choices):
            bit = 1 << index
            if left == bit:
                ways.append(choice)
            elif left & bit:
                ways.append(f'{choice} ", " {prefix}-{left - bit}')
        rules.append(f"{prefix}-{left} ::= {' | '.join(ways)}")
    return rules
