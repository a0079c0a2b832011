"""The games of version 2: what a speaker is shown when a referee asks, and how its answer is held to form.

Once released, this is frozen with `version_2.py`.
"""

import json
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.game_types import Field, Form, Part, label_of
from chatlab_tui.core.messages import Message
from chatlab_tui.core.recipes import Recipe
from chatlab_tui.core.requests import Request

_EARLIER = Speaker(id="earlier", name="Earlier reply", color="grey", removed=True)
_PERMUTED = 8  # choices; a grammar for more could not keep each to once


def _allowed(field: Field) -> str:
    choices = ", ".join(map(str, field.choices))
    return {
        "choice": f"exactly one of {choices}",
        "ranking": f"all of {choices}, best first, with commas between them",
        "number": "a number",
        "text": "your answer, in as few words as it takes",
    }[field.kind]


def form_cue(form: Form, words: int | None) -> str:
    """What is asked of the reply's length and its last lines."""
    lines = [f'a line that starts with "{field.name}:" and gives {_allowed(field)}' for field in form.fields]
    ending = f"{'Reply with only' if words == 0 else 'End with'} {'; then '.join(lines)}." if lines else ""
    return f"Use at most {words} words. {ending}".strip() if words else ending


def label_key(form: Form, names: Mapping[str, str]) -> str:
    return ", ".join(f"{label_of(index)} is {names[author]}" for index, author in enumerate(form.authors))


def _outcomes(messages: Sequence[Message], before: int) -> dict[int, int]:
    """By the start of each earlier game, its last prompt. Only what follows that is carried over."""
    found = {}
    for message in messages:
        if (part := message.part) and part.start < before and (part.question or part.is_reply):
            found[part.start] = part.prompt or message.id
    return found


def shown(messages: Sequence[Message], reader: str, prompt: Message | None) -> list[Message]:
    """Those that the reader may be shown while it answers `prompt`, or outside any question."""
    asked = prompt.part if prompt else None
    question = asked.question if asked else None
    last = prompt or next((message for message in reversed(messages) if message.by_referee), None)
    blind = last.id if last and last.part and last.part.question and last.part.question.together else None
    outcomes = _outcomes(messages, asked.start) if asked else {}

    def is_shown(message: Message) -> bool:
        if (part := message.part) is None:
            return True
        if part.is_reply and message.status in ("failed", "interrupted", "stopped") and not message.edited:
            return False  # it was asked for again
        if part.is_reply and part.prompt == blind and message.speaker != reader:
            return False
        if not (prompt and asked and question) or prompt.id in (message.id, part.prompt):
            return True
        if part.start != asked.start:
            return message.id > outcomes.get(part.start, 0) and not (
                question.anonymous and message.by_referee
            )
        if message.by_referee and message.audience == (reader,) and part.kind == "announcement":
            return True
        if question.sees is not None and part.phase and part.phase not in question.sees:
            return False
        if question.anonymous and (part.is_reply or part.question):
            return question.sees_own or (part.is_reply and message.speaker != reader)
        return not question.anonymous  # an announcement may name the authors

    return [message for message in messages if message.reaches(reader) and is_shown(message)]


def _unnamed(
    messages: Sequence[Message], agent: Speaker, setup: Setup, asked: Part
) -> tuple[list[Message], Setup]:
    """The others become Response A, B and so on, and speak in that order."""
    order = {author: index for index, author in enumerate(asked.form.authors)}
    masks = [replace(_EARLIER, id=f"label {i}", name=f"Response {label_of(i)}") for i in order.values()]
    others = {s.id for s in setup.speakers if not (s.human or s.referee or s.id == agent.id)}
    cast = (replace(speaker, removed=True) if speaker.id in others else speaker for speaker in setup.speakers)
    result = list[Message]()
    for (prompt, start), run in groupby(
        messages, lambda m: (m.part.prompt, m.part.start) if m.part else (0, 0)
    ):
        labelled = bool(prompt) and start == asked.start
        for message in sorted(run, key=lambda m: order.get(m.speaker, -1)) if labelled else run:
            speaker = message.speaker
            if speaker in others:
                speaker = masks[order[speaker]].id if labelled and speaker in order else _EARLIER.id
            result.append(replace(message, speaker=speaker, audience=None))
    return result, replace(setup, speakers=(*cast, *masks, _EARLIER))


def staged(
    messages: Sequence[Message], agent: Speaker, setup: Setup, recipe: Recipe
) -> tuple[Sequence[Message], Setup]:
    """The messages and the cast as the agent is to see them. The prompt that it answers comes last."""
    if not any(speaker.referee for speaker in setup.speakers):
        return messages, setup
    asked = recipe.asked
    prompt = next((m for m in messages if asked and m.id == asked.prompt), None)
    question = prompt.part.question if prompt and prompt.part else None
    anonymous, names = bool(question and question.anonymous), setup.labels
    before, own = list[Message](), list[Message]()
    for message in shown(messages, agent.id, prompt):
        if part := message.part:
            if part.form.authors and message.speaker != agent.id and not anonymous:
                message = replace(message, text=f"{message.text}\n\n(There, {label_key(part.form, names)}.)")
            elif part.question:
                message = replace(message, audience=None)
        if prompt and message.part and message.part.prompt == prompt.id and message.speaker == agent.id:
            own.append(replace(message, pinned=True))
        elif not prompt or message.id != prompt.id:
            before.append(message)
    if not (asked and prompt and question):
        return before, setup
    players = {speaker.player for speaker in setup.speakers}  # the table is not told which seats are people's
    setup = replace(
        setup, speakers=tuple(replace(s, removed=s.removed or s.id in players) for s in setup.speakers)
    )
    if anonymous:
        before, setup = _unnamed(before, agent, setup, asked)
    cue = replace(prompt, audience=None, pinned=True, deleted=False, hidden=False)
    thinking = "You may think first, unheard by anyone, between <think> and </think>."
    said = (
        prompt.text * prompt.reaches(agent.id),
        thinking * (question.think and recipe.constraint != "grammar"),
        form_cue(asked.form, question.words),
    )
    before.append(replace(cue, text="\n\n".join(filter(None, said))))
    if asked.kind == "second try":
        wanted = "; ".join(f'"{field.name}" is {_allowed(field)}' for field in asked.form.fields)
        how = (
            f"Give it as JSON, where {wanted}." if recipe.constraint == "schema" else form_cue(asked.form, 0)
        )
        before += (*own, replace(cue, text=f"Your answer could not be read. {how}"))
    return before, setup


def constrained(request: Request, messages: Sequence[Message], recipe: Recipe) -> Request:
    if not (asked := recipe.asked) or not recipe.constraint:
        return request
    if recipe.constraint == "schema":
        return replace(request, schema=_schema(asked.form))
    question = next((m.part.question for m in messages if m.id == asked.prompt and m.part), None)
    words = 0 if asked.kind == "second try" else question.words if question else None
    if not (asked.form.fields or words):
        return request
    extra = request.settings.extra | {"grammar": _grammar(asked.form, words)}
    return replace(request, settings=replace(request.settings, extra=extra))


def _schema(form: Form) -> dict[str, Any]:
    """In the part of JSON Schema that every vendor takes."""

    def shape(field: Field) -> dict[str, Any]:
        if not field.choices:
            return {"type": "number" if field.kind == "number" else "string"}
        one = {"type": "string", "enum": [str(choice) for choice in field.choices]}
        return {"type": "array", "items": one} if field.kind == "ranking" else one

    properties = {field.name: shape(field) for field in form.fields}
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def _grammar(form: Form, words: int | None) -> str:
    """A few sentences and then the fields. A colon could pass for a field, so it needs a digit: 9:40."""
    rules = [r"sentence ::= [^\n.!?: <\[] ([^\n.!?:] | [.:] [0-9]){2,250} [.!?]"]
    parts = [] if words == 0 else [f'sentence (" " sentence){{0,{min((words or 60) // 20, 9)}}}']
    for number, field in enumerate(form.fields):
        choices = [json.dumps(str(choice), ensure_ascii=False) for choice in field.choices]
        if field.kind == "ranking" and len(choices) <= _PERMUTED:
            for left in range(1, 2 ** len(choices)):  # a rule for each set of choices that is left to place
                rest = [(choice, left & ~(1 << at)) for at, choice in enumerate(choices) if left >> at & 1]
                ways = (f'{choice} ", " r{number}-{then}' if then else choice for choice, then in rest)
                rules.append(f"r{number}-{left} ::= {' | '.join(ways)}")
            value = f"r{number}-{2 ** len(choices) - 1}"
        elif choices:
            value = f"({' | '.join(choices)})"
            value += f' (", " {value}){{{len(choices) - 1}}}' * (field.kind == "ranking")
        elif field.kind == "number":
            value = '"-"? [0-9]{1,10} ("." [0-9]{1,4})?'
        else:
            value = r'([^\n:] | ":" [0-9]){1,60}'
        parts.append(f"{json.dumps(field.name + ': ', ensure_ascii=False)} {value}")
    return "\n".join(["root ::= " + ' "\\n" '.join(parts), *rules])
