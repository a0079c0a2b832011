"""The transcript as a manuscript in Markdown: the prose alone."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from chatlab_tui.core.cast import Setup, Speaker, mentions
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.hearing import says_something
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import Message
from chatlab_tui.formats.export.safe_markdown import literal, prose_paragraphs
from chatlab_tui.text import listed, one_line, visible

_QUOTED = re.compile(r'"[^"\n]*"|“[^“”\n]*”|„[^„“\n]*“|«[^«»\n]*»|「[^「」\n]*」')
_SENTENCE_END = re.compile(r"[,.!?…—。、]\W*$")  # which spoken words have, and a "quoted term" has not
_FENCE = re.compile(r"\s*(?:`{3,}|~{3,})[\w-]*\s*")
_HEADING = re.compile(r"#{1,6} +(?P<title>\S.*)")
_SCENE_BREAK = re.compile(r"(?:[*_-] *){3,}")
_PROSE_SHARE = 0.5  # of a speaker's messages


def is_part_of_story(message: Message) -> bool:
    """Whether it is speech or narration. chatlab's own words, such as "Cy leaves.", are neither."""
    if not says_something(message) or not message.text.strip():
        return False
    if message.kind == "ruling":
        return message.game is not None and message.game.kind == "announcement"
    return message.is_narrated or message.kind in ("speech", "whisper", "move")


def write(archive: Archive) -> str:
    setup = archive.setup
    messages = [message for message in archive.path() if is_part_of_story(message)]
    if not messages:
        raise InputError("This conversation has no speech or narration to make a story of.")
    named_speakers = _speakers_to_name(messages, setup)

    blocks = []
    if setup.title:
        blocks.append(f"# {literal(one_line(setup.title))}")
    for message in messages:
        paragraphs = list(_paragraphs(message.text))
        if paragraphs and _is_spoken(message) and message.speaker in named_speakers:
            paragraphs = _with_name(paragraphs, _name(message, setup))
        blocks += paragraphs
    return "\n\n".join(blocks) + "\n"


def _is_spoken(message: Message) -> bool:
    return not message.is_narrated and message.kind != "ruling"


def _speakers_to_name(messages: Sequence[Message], setup: Setup) -> set[str]:
    """Return those who write bare lines, as in a play. A reader could not tell who says them."""
    texts: dict[str, list[str]] = defaultdict(list)
    for message in messages:
        if _is_spoken(message):
            texts[message.speaker].append(message.text)
    if len(texts) == 1 and all(map(_is_spoken, messages)):
        return set()  # one voice tells it all

    named = set()
    for speaker_id, written in texts.items():
        speaker = setup.speaker(speaker_id)
        prose = [text for text in written if _tells_who_speaks(text, speaker)]
        if len(prose) < len(written) * _PROSE_SHARE and speaker.name.casefold() != "narrator":
            named.add(speaker_id)
    return named


def _tells_who_speaks(text: str, speaker: Speaker) -> bool:
    """Whether it is prose that needs no name in front: it quotes speech, or begins with its own speaker."""
    unquoted = _QUOTED.sub("", text)
    has_dialogue = any(_SENTENCE_END.search(quote[-8:]) for quote in _QUOTED.findall(text))
    if has_dialogue and re.search(r"\w", unquoted):
        return True
    first_words = " ".join(unquoted.split(maxsplit=1)[:1])
    return bool(mentions(first_words, [speaker])) or unquoted.startswith(f"{speaker.name} ")


def _name(message: Message, setup: Setup) -> str:
    name = setup.speaker(message.speaker).name
    listeners = [setup.speaker(other).name for other in message.addressees if other != message.speaker]
    if listeners:
        name += f" (to {listed(listeners)})"
    return f"**{literal(one_line(name))}:**"


def _with_name(paragraphs: list[str], name: str) -> list[str]:
    """The name goes before the first paragraph that is no heading or scene break."""
    for place, paragraph in enumerate(paragraphs):
        if not paragraph.startswith(("## ", "* * *")):
            return [*paragraphs[:place], f"{name} {paragraph}", *paragraphs[place + 1 :]]
    return paragraphs


def _paragraphs(text: str) -> Iterator[str]:
    """Yield paragraphs, chapter headings and scene breaks. Indents and fences would make them code."""
    lines: list[str] = []
    for line in visible(text).split("\n"):
        words = line.strip()
        heading = _HEADING.fullmatch(words)
        if heading or _SCENE_BREAK.fullmatch(words):
            yield from prose_paragraphs("\n".join(lines))
            lines = []
            yield f"## {literal(heading['title'].strip('*# '))}" if heading else "* * *"
        elif not _FENCE.fullmatch(line):
            lines.append(words)
    yield from prose_paragraphs("\n".join(lines))
