"""Requests that a person makes on the side, and that are nobody's turn: a recap, and a draft of a cast."""

import tomllib
from contextlib import suppress
from functools import partial
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict

from chatlab_tui.app.lab import Lab
from chatlab_tui.app.open_conversation import OpenConversation
from chatlab_tui.config.agents import AgentSpec
from chatlab_tui.config.opening import opening_of
from chatlab_tui.config.protocols import RunTable
from chatlab_tui.config.scenarios import MAX_AGENTS, parse_scenario
from chatlab_tui.core.errors import ChatlabError, InputError
from chatlab_tui.core.history.changes import UndoStep
from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.messages import Message, Summary
from chatlab_tui.core.prompts.summaries import as_line
from chatlab_tui.core.replies.attempt import Attempt
from chatlab_tui.core.replies.budget import Budget
from chatlab_tui.core.replies.call import Caller
from chatlab_tui.core.replies.summarising import cost_of, summarise
from chatlab_tui.core.requests import Profile, Request, RequestMessage
from chatlab_tui.core.usage import Spend
from chatlab_tui.text import plural

_RECAP_TOKENS = 500
_RECAP_CHARACTERS = 400_000  # of the end of a conversation
_CAST_SCHEMA = {
    "type": "object",
    "properties": {
        "title": {"type": "string"},
        "premise": {"type": "string"},
        "agents": {
            "type": "array",
            "items": {
                "type": "object",
                "properties": {"name": {"type": "string"}, "system": {"type": "string"}},
                "required": ["name", "system"],
                "additionalProperties": False,
            },
        },
    },
    "required": ["title", "premise", "agents"],
    "additionalProperties": False,
}
_CAST_TASK = (
    "Draft the cast for this conversation: {description}\n\n"
    'Reply with JSON alone. "title" is a few words. '
    '"premise" is two or three sentences that everyone is told: '
    'the situation, and how long a turn should be. "agents" lists the characters, '
    "two to five unless a number is "
    'given. Each has a short "name" and a "system" prompt of three or four sentences that begins '
    '"You are", and '
    "gives a voice, a want, and something that the others do not know."
)


class _Persona(Struct):
    name: str
    system: str


class _Cast(Struct):
    premise: str
    agents: Annotated[list[_Persona], Meta(min_length=1, max_length=MAX_AGENTS)]
    title: str = ""


def _caller(lab: Lab) -> Caller:
    return Caller(lab.models, Budget(lab.cost_limit))


async def recap(lab: Lab, opened: OpenConversation, model: str) -> None:
    """Add a note that sums up all that this person can see."""
    reader, store = opened.reader, lab.library.open(opened.id)
    messages, size, spends = list[Message](), 0, list[Spend]()
    for message in reader.scan(backwards=True):
        if (
            message.reaches(message.speaker)
            and (size := size + len(message.text)) > _RECAP_CHARACTERS
            and messages
        ):
            break
        messages += [message] * message.reaches(message.speaker)
    if not messages:
        raise InputError("Nothing has been said yet.")

    def count(spend: Spend) -> None:
        spends.append(spend)
        store.add_spend("", spend)

    lines, text, caller = [as_line(message, reader.setup) for message in reversed(messages)], "", _caller(lab)
    while lines:
        text, taken = await summarise(caller, model, text, lines, _RECAP_TOKENS, count)
        lines = lines[taken:]
    if size > _RECAP_CHARACTERS:
        text += f"\n\n(This covers only the last {plural(len(messages), 'message')}.)"
    conversation = Conversation(store)
    with conversation.writing(UndoStep(opened.editor.id, "summary")):
        if any(store.message(message.id).purged for message in messages):
            raise InputError("A message was purged meanwhile, so the summary is not kept.")
        summary = Summary(until=messages[0].id + 1, model=model, cost=cost_of(spends))
        conversation.add(opened.editor.id, text, audience=(), summary=summary)


async def draft_cast(lab: Lab, conversation_id: str, model: str, description: str) -> str:
    """As the text of a scenario, for the person to change."""
    import tomli_w

    def prepare(profile: Profile, learnt: int | None) -> Attempt:
        asked = RequestMessage("user", _CAST_TASK.format(description=description))
        schema = _CAST_SCHEMA if profile.schema else None
        return Attempt(Request(model=model, messages=(asked,), settings=profile.defaults, schema=schema))

    def read(attempt: Attempt) -> _Cast | None:
        text = attempt.cleaned().text
        with suppress(msgspec.DecodeError, ValueError, RecursionError):
            return msgspec.json.decode(text[text.index("{") : text.rindex("}") + 1], type=_Cast)
        return None

    count = partial(lab.library.open(conversation_id).add_spend, "")
    attempt = await _caller(lab).call(
        model, prepare, count, objection=lambda made: "" if read(made) else "No cast."
    )
    if not (cast := read(attempt)):
        raise ChatlabError(f"{model} did not answer with a cast. Try again, or choose another agent first.")
    tables = (
        "\n[[agents]]\n" + tomli_w.dumps(asdict(agent), multiline_strings=True) for agent in cast.agents
    )
    return tomli_w.dumps({"title": cast.title, "premise": cast.premise}, multiline_strings=True) + "".join(
        tables
    )


def accept_cast(lab: Lab, opened: OpenConversation, text: str) -> None:
    """The new agents take the models of the old ones in turn."""
    try:
        scenario = parse_scenario(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"That is not valid TOML: {error}.") from None
    if scenario.messages or scenario.phases or scenario.lore or scenario.run != RunTable():
        raise InputError("Here only the title, the premise and the agents can be set.")
    models = [agent.model for agent in opened.reader.setup.agents if agent.model]
    agents = opening_of(scenario, lab.config, spare_models=models or None).setup.agents
    opened.editor.recast(scenario.title, scenario.premise, [asdict(AgentSpec.of(agent)) for agent in agents])
