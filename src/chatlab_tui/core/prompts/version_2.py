"""Version 2 of the views: version 1, with files, games, summaries, directions, lore and cut-off calls.

It words all that version 1 could hold in the same way.

Once released, this is frozen too. See `views.py`.
"""

import hashlib
import json
from collections.abc import Collection, Sequence
from itertools import groupby
from operator import attrgetter

from msgspec.structs import replace

from chatlab_tui.core.attachments import MediaKind, ReadContent
from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.messages import Message
from chatlab_tui.core.prompts import version_1, version_2_games
from chatlab_tui.core.recipes import Recipe
from chatlab_tui.core.requests import Media, Piece, Request, RequestMessage
from chatlab_tui.text import fenced

_CALLS_TOLD, _TOLD_LENGTH = 20, 200


def with_files(
    message: Message, read: ReadContent, sent: Collection[MediaKind] = ()
) -> tuple[str, list[Media]]:
    """Its files and then its text, which is the order that vendors advise. Media is `sent` as it is."""
    text, media = "", []
    for file in message.attachments:
        if file.kind in sent:
            text += f"{'Picture' if file.kind == 'image' else 'PDF'} {file.name}:"
            media.append(Media(len(text), file, read(file.digest)))
        elif file.kind == "image":
            text += f"(A picture is attached here, {file.name}, but you cannot see it.)"
        elif file.text is None:
            text += (
                f"(A PDF is attached here, {file.name}, but it holds no text, and you cannot see its pages.)"
            )
        else:
            words = fenced(file.words(read).removesuffix("\n"))
            text += f"{'File' if file.kind == 'text' else 'The text of the PDF'} {file.name}:\n{words}"
        text += "\n\n"
    return (text + message.text if message.text else text.removesuffix("\n\n")), media


def _in_words(
    messages: Sequence[Message], agent: Speaker, recipe: Recipe, read: ReadContent
) -> tuple[list[Message], dict[int, list[Media]]]:
    """The messages with their files written out, and each one's media."""
    written, media = list(messages), {}
    for index, message in enumerate(messages):
        if message.attachments and message.reaches(agent.id):
            text, media[message.id] = with_files(message, read, recipe.media)
            written[index] = replace(message, text=text)
    return written, media


def _moved(media: Sequence[Media], by: int) -> list[Media]:
    return [replace(each, at=each.at + by) for each in media]


def calls_made(replies: Sequence[Message]) -> str:
    def short(text: str) -> str:
        return text[:_TOLD_LENGTH] + "…" * (len(text) > _TOLD_LENGTH)

    calls = [call for reply in replies for call in reply.calls][-_CALLS_TOLD:]
    lines = "\n".join(f"{short(call.name)} {short(call.arguments)} -> {short(call.result)}" for call in calls)
    lead = "Your last reply was cut off after these tool calls. Go on from there, and do nothing twice."
    return f"({lead}\n{fenced(lines)})"


def pieces(
    messages: Sequence[Message], agent: Speaker, setup: Setup, recipe: Recipe, read: ReadContent
) -> list[Piece]:
    result = _pieces(*version_2_games.staged(messages, agent, setup, recipe), agent, recipe, read)
    if not (recipe.named or recipe.lore):
        return result
    by_id, role = {message.id: message for message in messages}, result[-1].role
    gap = next((at for at, p in enumerate(result) if p.text == version_1.GAP_CUE and not p.message), None)
    if (summary := by_id.get(recipe.summary)) and summary.summary and recipe.trim and gap is not None:
        told = replace(result[gap], text=f"(A summary of what came before: {summary.text})", message=summary)
        result[gap : gap + 1] = [told, *[result[gap]] * (summary.summary.until < recipe.trim.resume)]
    facts = (*setup.lore, *agent.lore)
    role = "assistant" if recipe.playscript else role
    if known := "\n".join(facts[place].text for place in recipe.lore if place < len(facts)):
        result.append(Piece(role, f"(Facts that you know, to use only where they matter: {known})"))
    if cut_off := [*filter(None, map(by_id.get, recipe.cut_off))]:
        result.append(Piece(role, calls_made(cut_off)))
    for direction in filter(None, map(by_id.get, recipe.directions)):
        lead = f"A direction for {agent.name}" if recipe.playscript else "A direction for your next message"
        result.append(Piece(role, f"({lead}, to follow without mentioning it: {direction.text})", direction))
    return result


def _pieces(
    messages: Sequence[Message], setup: Setup, agent: Speaker, recipe: Recipe, read: ReadContent
) -> list[Piece]:
    written, media = _in_words(messages, agent, recipe, read)
    result, waiting = version_1.pieces(written, agent, setup, recipe), list[Media]()
    for index, piece in enumerate(result if any(media.values()) else ()):
        message, here = piece.message, list[Media]()
        if message and message.id in media:
            here = _moved(media[message.id], len(piece.text) - len(message.text))
        if piece.role == "assistant":  # vendors take media only from the user, so it opens the next turn
            waiting += (replace(each, at=0) for each in here)
        elif waiting or here:
            result[index], waiting = replace(piece, media=(*waiting, *here)), []
    return result


def _merged(run: Sequence[Piece]) -> RequestMessage:
    media, start = list[Media](), 0
    for piece in run:
        media += _moved(piece.media, start)
        start += len(piece.text) + 2
    return RequestMessage(run[0].role, "\n\n".join(piece.text for piece in run), tuple(media))


def request(
    messages: Sequence[Message], agent: Speaker, setup: Setup, recipe: Recipe, read: ReadContent
) -> Request:
    seen, cast = version_2_games.staged(messages, agent, setup, recipe)
    if not (recipe.media or recipe.named or recipe.lore):
        made = version_1.request(_in_words(seen, agent, recipe, read)[0], agent, cast, recipe)
    else:
        made, parts = version_1.request([], agent, cast, recipe), pieces(messages, agent, setup, recipe, read)
        if recipe.playscript:
            made = replace(made, prefill="\n\n".join([*(piece.text for piece in parts[1:]), made.prefill]))
        else:
            made = replace(
                made, messages=tuple(_merged(list(run)) for _, run in groupby(parts, attrgetter("role")))
            )
    return version_2_games.constrained(made, messages, recipe)


def digest(sent: Request) -> str:
    places = "".join(f" {media.at}:{media.attachment.digest}" for media in sent.media)
    places += json.dumps(sent.schema) if sent.schema else ""
    return hashlib.sha256((version_1.digest(sent) + places).encode()).hexdigest()[:32]
