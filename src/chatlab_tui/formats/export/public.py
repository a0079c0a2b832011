"""The public part of a conversation, and a count of the rest."""

from collections import Counter

from msgspec.structs import replace

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.hearing import Listener, listener_on
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.labels import kind_label
from chatlab_tui.core.messages import ROOT, Generation, Message
from chatlab_tui.core.tool_types import ToolUse
from chatlab_tui.text import listed, plural

_PLURALS = {
    "change of presence": "changes of presence",
    "summary": "summaries",
    "passage of reasoning": "passages of reasoning",
}


def _private_kind(message: Message, outsider: Listener) -> str:
    """Returns what the message is counted as, if it is private. For a public one it is empty."""
    if outsider.is_meant_to_hear(message):
        return "hidden message" if message.hidden else ""
    if message.kind == "presence":
        return "change of presence"
    return kind_label(message) or "private message"


def describe_private(archive: Archive) -> str:
    """Counts what is private in the transcript, as in "2 whispers and 1 note". It is empty if nothing is."""
    counts: Counter[str] = Counter()
    outsider = listener_on(archive.path(), None)
    for message in archive.path():
        if kind := _private_kind(message, outsider):
            counts[kind] += 1
        elif reply := message.generation:
            counts["passage of reasoning"] += bool(reply.reasoning)
            counts["tool call"] += len(message.calls)
            counts["notice"] += bool(reply.notice) + len(reply.tool_use.missing if reply.tool_use else ())
    return _counted(counts)


def describe_private_story(archive: Archive) -> str:
    """Counts only the private messages that a whole manuscript would hold."""
    from chatlab_tui.formats.export.story import is_part_of_story

    outsider = listener_on(archive.path(), None)
    kinds = [_private_kind(message, outsider) for message in archive.path() if is_part_of_story(message)]
    return _counted(Counter(kind for kind in kinds if kind))


def _counted(counts: Counter[str]) -> str:
    return listed([plural(count, kind, _PLURALS.get(kind, "")) for kind, count in counts.items() if count])


def _public_generation(reply: Generation) -> Generation:
    """Names each field that stays, so that a new one is private until it is added here."""
    sources = reply.tool_use.sources if reply.tool_use else ()
    return Generation(
        model=reply.model,
        usage=reply.usage,
        cost=reply.cost,
        seconds=reply.seconds,
        cut_at=reply.cut_at,
        unseen=reply.unseen,
        tool_use=ToolUse(sources=sources) if sources else None,
    )


def public_part(archive: Archive, keep_parts: bool) -> Archive:
    """Returns what was said to everyone on the current path, without prompts or the log.

    A game cannot be played on from this, so a file that can be imported does not `keep_parts`.
    """
    messages: list[Message] = []
    head = ROOT
    outsider = listener_on(archive.path(), None)
    for message in archive.path():
        if _private_kind(message, outsider):
            continue
        generation = _public_generation(message.generation) if message.generation else None
        info = message.game if keep_parts else None
        messages.append(replace(message, parent=head, generation=generation, game=info))
        head = message.id

    digests = {digest for message in messages for file in message.attachments for digest in file.digests}
    setup = archive.setup
    speakers = tuple(replace(speaker, system="", role="", lore=(), extra={}) for speaker in setup.speakers)
    return Archive(
        setup=Setup(title=setup.title, premise=setup.premise, speakers=speakers),
        messages=messages,
        contents=[content for content in archive.contents if content.digest in digests],
        head=head,
        spend=archive.spend,
        created=archive.created,
    )
