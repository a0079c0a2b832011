"""What the formats for reading say about a conversation and beside each message."""

import time

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.games.record import phase_heading
from chatlab_tui.core.games.replies import is_unreadable
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.history.listing import conversation_title
from chatlab_tui.core.messages import Message
from chatlab_tui.core.prompts.version_2_games import label_key
from chatlab_tui.core.usage import Spend
from chatlab_tui.text import one_line, plural, short_count


def title(archive: Archive) -> str:
    agents = ", ".join(agent.name for agent in archive.setup.agents)
    return conversation_title(archive.setup, archive.path()) or one_line(agents, 80) or "Untitled"


def facts(archive: Archive) -> str:
    parts = [] if archive.created is None else [time.strftime("%Y-%m-%d", time.localtime(archive.created))]
    parts.append(plural(len(archive.path()), "message"))
    if (spend := sum(archive.spend.values(), Spend())).requests:
        parts += [f"{short_count(spend.tokens)} tokens", spend.price_text]
    return " · ".join(parts)


def byline(message: Message, setup: Setup) -> str:
    names = setup.distinct_names
    listeners = ", ".join(names[s] for s in message.directs or message.listeners)
    return one_line(names[message.speaker] + (listeners and f" → {listeners}"))


def remarks(message: Message) -> str:
    reply, part = message.generation, message.part
    marks = {
        reply.model if reply else "": True,
        phase_heading(message) if part and part.question else part.phase if part else "": True,
        "second try": bool(part and part.kind == "second try"),
        "no readable answer": is_unreadable(message),
        message.aside: True,
        "hidden from the agents": message.hidden,
        "edited": message.edited,
        "erased": message.purged,
        "cut": bool(reply and reply.cut_at),
        **dict.fromkeys(reply.unseen_words if reply else (), True),
        message.status: message.status != "complete",
    }
    return one_line(" · ".join(mark for mark, applies in marks.items() if mark and applies))


def notice(message: Message) -> str:
    return one_line(message.generation.notice) if message.generation else ""


def labels(message: Message, setup: Setup) -> str:
    """Who is who in a reply to an anonymous question."""
    return one_line(label_key(message.part.form, setup.distinct_names)) if message.part else ""
