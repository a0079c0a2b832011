"""A conversation without what was said or set up in private."""

from msgspec.structs import replace

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import ROOT, Generation, Message


def public_part(archive: Archive, keep_parts: bool) -> Archive:
    """No whisper, note, hidden message, reasoning, system prompt, other branch or earlier wording.

    A game cannot be played on from this, so a file that can be imported does not `keep_parts`.
    """
    messages = list[Message]()
    for message in archive.path():
        if message.audience is None and not message.hidden:
            made = message.generation
            made = made and Generation(
                model=made.model, usage=made.usage, cost=made.cost, seconds=made.seconds
            )
            parent, part = messages[-1].id if messages else ROOT, message.part if keep_parts else None
            messages.append(replace(message, parent=parent, generation=made, part=part))
    digests = {digest for message in messages for file in message.attachments for digest in file.digests}
    speakers = tuple(replace(speaker, system="", role="", lore=()) for speaker in archive.setup.speakers)
    return Archive(
        setup=Setup(title=archive.setup.title, premise=archive.setup.premise, speakers=speakers),
        messages=messages,
        contents=[content for content in archive.contents if content.digest in digests],
        head=messages[-1].id if messages else ROOT,
        spend=archive.spend,
        created=archive.created,
    )
