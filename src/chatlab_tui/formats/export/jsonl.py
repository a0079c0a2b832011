"""One object for each message of the transcript, for scripts."""

from typing import Any

from msgspec.structs import asdict

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.game_types import Outcome, Part
from chatlab_tui.core.games.replies import answer_of
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.labels import kind_label
from chatlab_tui.core.messages import Generation, Message, Presence
from chatlab_tui.core.results.parts import Result
from chatlab_tui.core.tool_types import ToolUse
from chatlab_tui.formats.json_text import dumps


def outcome_fields(outcome: Outcome) -> dict[str, Any]:
    return {
        "scores": outcome.scores,
        "results": {phase: asdict(tally) for phase, tally in outcome.results.items()},
    }


def result_fields(result: Result) -> dict[str, Any]:
    return {"output": result.output, "complete": result.complete, "problems": list(result.problems)}


def _presence(presence: Presence, names: dict[str, str]) -> dict[str, Any]:
    return {"change": presence.change, "agents": [names[agent] for agent in presence.agents]}


def _ruling(part: Part) -> dict[str, Any]:
    tally = part.tally and asdict(part.tally)
    return {
        "kind": part.kind,
        "phase": part.phase or None,
        "round": part.round,
        "tally": tally,
        "scores": part.scores,
    }


def message_line(message: Message, setup: Setup, conversation_id: str) -> str:
    """Every key is always there, null where it does not apply. No line end."""
    speaker, reply = setup.speaker(message.speaker), message.generation or Generation(model="")
    audience, part, summary = message.audience, message.part, message.summary
    names, use = setup.distinct_names, reply.tool_use or ToolUse()
    return dumps(
        {
            "type": "message",
            "id": message.id,
            "conversation": conversation_id,
            "speaker": names[speaker.id],
            "text": message.text,
            "attachments": [
                {"name": file.name, "kind": file.kind, "bytes": file.size, "sha256": file.digest}
                for file in message.attachments
            ],
            "status": message.status,
            "human": speaker.human,
            "audience": None if audience is None else [names[s] for s in audience],
            "presence": _presence(message.presence, names) if message.presence else None,
            "human_audience": [names[s] for s in audience or () if setup.speaker(s).human],
            "aside": kind_label(message) or None,
            "hidden": message.hidden,
            "edited": message.edited,
            "created": message.created,
            "model": summary.model if summary else reply.model or None,
            "usage": reply.usage and asdict(reply.usage),
            "cost": summary.cost if summary else reply.cost,
            "seconds": reply.seconds,
            "unseen": reply.unseen,
            "tool_calls": [
                {"name": call.name, "arguments": call.arguments, "state": call.state, "result": call.result}
                for call in use.calls
            ],
            "sources": [asdict(source) for source in use.sources],
            "missing_tools": use.missing,
            "error": reply.notice or None,
            "phase": part.phase if part and part.is_reply else None,
            "round": part.round if part and part.is_reply else None,
            "answer": dict(answer) if (answer := answer_of(message)) and part and part.form.fields else None,
            "referee": _ruling(part) if part and not part.is_reply else None,
        }
    )


def write(archive: Archive, conversation_id: str) -> str:
    return "".join(message_line(message, archive.setup, conversation_id) + "\n" for message in archive.path())
