"""What the formats for reading say about a conversation and beside each message."""

import time

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.games.forms import label_key
from chatlab_tui.core.games.record import phase_heading
from chatlab_tui.core.games.replies import is_unreadable
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.history.listing import conversation_title
from chatlab_tui.core.labels import history_labels, kind_label, speaker_label, unseen_labels
from chatlab_tui.core.messages import Message
from chatlab_tui.core.usage import Spend
from chatlab_tui.text import one_line, plural, short_count


def title(archive: Archive) -> str:
    agents = ", ".join(agent.name for agent in archive.setup.agents)
    return conversation_title(archive.setup, archive.path()) or one_line(agents, 80) or "Untitled"


def facts(archive: Archive) -> str:
    """Returns the date, the length and the spend, on one line."""
    parts = []
    if archive.created is not None:
        parts.append(time.strftime("%Y-%m-%d", time.localtime(archive.created)))
    parts.append(plural(len(archive.path()), "message"))
    spend = sum(archive.spend.values(), Spend())
    if spend.requests:
        parts += [f"{short_count(spend.tokens)} tokens", spend.price_text]
    return " · ".join(parts)


def byline(message: Message, setup: Setup) -> str:
    names = setup.distinct_names
    line = speaker_label(message, names[message.speaker])
    if message.addressees:
        line += f" → {', '.join(names[addressee] for addressee in message.addressees)}"
    return one_line(line)


def remarks(message: Message) -> str:
    reply = message.generation
    info = message.game
    marks = [reply.model] if reply else []
    if info:
        marks.append(phase_heading(message) if info.question else info.phase)
    if info and info.kind == "second try":
        marks.append("second try")
    if is_unreadable(message):
        marks.append("no readable answer")
    marks.append(kind_label(message))
    marks += history_labels(message)
    if reply:
        marks += unseen_labels(reply)
    if message.status != "complete":
        marks.append(message.status)
    return one_line(" · ".join(mark for mark in marks if mark))


def notice(message: Message) -> str:
    return one_line(message.generation.notice) if message.generation else ""


def labels(message: Message, setup: Setup) -> str:
    """Says who is who in a reply to an anonymous question."""
    return one_line(label_key(message.game.form, setup.distinct_names)) if message.game else ""
