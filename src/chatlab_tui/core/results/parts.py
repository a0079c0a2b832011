"""What a result holds, and how one reply goes into it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.messages import Message
from chatlab_tui.core.tool_words import missing_tool_lines
from chatlab_tui.text import one_line

if TYPE_CHECKING:
    from chatlab_tui.core.review.records import Report


class Result(Struct, frozen=True, kw_only=True):
    output: str | None = None
    complete: bool = False
    problems: tuple[str, ...] = ()  # a sentence for each thing that went wrong, even in a complete result
    messages: tuple[Message, ...] = ()  # those whose text is the output; none if it is one value
    fails_requirement: bool = False  # it gives another value than the one that its question requires
    review: "Report | None" = None  # a review's findings, of which the output is the Markdown

    @property
    def exit_code(self) -> int:
        if not self.complete:
            return 1
        return 3 if self.fails_requirement else 0


def under_name(reply: Message, setup: Setup) -> str:
    return f"## {one_line(setup.speaker(reply.speaker).name)}\n\n{reply.text}"


def joined(replies: Sequence[Message], setup: Setup, named: bool) -> str | None:
    texts = [under_name(reply, setup) if named else reply.text for reply in replies]
    return "\n\n".join(texts) or None


def missed_the_middle(name: str) -> str:
    return (
        f"{name} saw only the start and end of a file that is too large for it, and had no tools to read on."
    )


def missed_pictures(name: str) -> str:
    return f"{name} cannot take pictures, and was told that there is one."


def read_only_the_ends(name: str) -> str:
    return f"{name} read only the start and end of a large file."


def gaps_in(reply: Message, setup: Setup) -> list[str]:
    """Return a sentence for each thing that this reply was written without, though it is itself whole."""
    made = reply.generation
    if made is None or reply.edited or not reply.text:
        return []
    name = one_line(setup.speaker(reply.speaker).name)
    gaps = []
    if "image" in made.unseen:
        gaps.append(missed_pictures(name))
    if made.ignored_file_tools:
        gaps.append(read_only_the_ends(name))
    if made.tool_use:
        gaps += [f"{name}: {line}" for line in missing_tool_lines(made.tool_use)]
    return gaps


def problem_of(reply: Message, setup: Setup) -> str:
    """Why this reply is not whole, as a sentence. It is empty if it is whole."""
    name = setup.speaker(reply.speaker).name
    made = reply.generation
    if reply.purged:
        return f"{name}'s reply was purged."
    if made is None or reply.edited:
        return ""  # a person has written it as it is
    if reply.status == "complete":
        if made.cut_at:
            return f"{name}'s reply was cut where it began to speak for {made.cut_at}."
        if "middle" in made.unseen:
            return missed_the_middle(name)
        return ""
    if reply.status == "streaming":
        return f"{name} is still writing."
    if made.notice:
        return made.notice
    if reply.status == "truncated":
        return f"{name}'s reply was truncated at the model's output limit. Raise max_tokens."
    return f"{name}'s reply was {reply.status}."
