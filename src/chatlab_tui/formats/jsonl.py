"""One object for each message of the transcript, for scripts."""

from msgspec.structs import asdict

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.history.changes import Archive
from chatlab_tui.core.messages import Message, Reply
from chatlab_tui.formats.dates import read_date
from chatlab_tui.formats.drafts import Draft, Intake
from chatlab_tui.formats.json_text import dumps
from chatlab_tui.formats.nodes import Node


def message_line(message: Message, setup: Setup, conversation_id: str) -> str:
    """Every key is always there, null where it does not apply. No line end."""
    speaker, reply = setup.speaker(message.speaker), message.reply or Reply(model="")
    audience = message.audience
    return dumps(
        {
            "type": "message",
            "id": message.id,
            "conversation": conversation_id,
            "speaker": speaker.name,
            "text": message.text,
            "status": message.status,
            "human": speaker.human,
            "audience": None if audience is None else [setup.speaker(s).name for s in audience],
            "hidden": message.hidden,
            "edited": message.edited,
            "created": message.created,
            "model": reply.model or None,
            "usage": reply.usage and asdict(reply.usage),
            "cost": reply.cost,
            "seconds": reply.seconds,
            "error": reply.notice or None,
        }
    )


def write(archive: Archive, conversation_id: str) -> str:
    return "".join(message_line(message, archive.setup, conversation_id) + "\n" for message in archive.path())


def is_line(node: Node) -> bool:
    return node.has("speaker", "reason") and node.value.get("type") in ("message", "stop")


def read(lines: list[Node], intake: Intake) -> list[Archive]:
    intake.remark("The jsonl format holds no prompts, models or branches. Export as json to keep those.")
    drafts: dict[str, Draft] = {}
    messages = [line for line in lines if line.get("type").value != "stop"]
    people = {line.get("speaker").text(): line.get("human").flag() for line in messages}
    for line in messages:
        if not line.has("speaker") or not line.has("text"):
            raise line.error('this message needs a "speaker" and a "text".')
        draft = drafts.setdefault(line.get("conversation").text(), Draft(intake))
        to = line.get("audience")
        names = [node.text() for node in (line.get("speaker"), *to.items())]
        speaker, *audience = (draft.speaker(name, people.get(name, False)) for name in names)
        draft.add(
            speaker,
            line.get("text").text(),
            line,
            read_date(line.get("created"), intake),
            audience=None if to.value is None else tuple(audience),
            hidden=line.get("hidden").flag(),
        )
    return [draft.archive() for draft in drafts.values()]
