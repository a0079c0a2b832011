"""Character cards, V1 to V3: an agent, and a conversation that opens with its greetings."""

import re
from collections.abc import Callable, Iterator
from pathlib import PurePath

from msgspec.structs import replace

from chatlab_tui.core.cast import Fact
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import ROOT
from chatlab_tui.formats.importing.apps import lorebooks
from chatlab_tui.formats.importing.building.builder import ConversationBuilder, plain_lines
from chatlab_tui.formats.importing.building.content import joined
from chatlab_tui.formats.importing.building.context import ImportContext
from chatlab_tui.formats.importing.containers.json_nodes import Node

# In the order of the system prompt: a heading, and the field's names, Pygmalion's last.
_SECTIONS = (
    ("", ("system_prompt",)),
    ("", ("description", "char_persona")),
    ("Personality: ", ("personality",)),
    ("Scenario: ", ("scenario", "world_scenario")),
    ("Examples of dialogue:\n", ("mes_example", "example_dialogue")),
    ("", ("post_history_instructions",)),
)
_FIELDS = ("first_mes", "char_greeting", *(key for _, keys in _SECTIONS for key in keys))
_LEFT_OUT = {"assets": "asset", "creator_notes": "creator's note"}
_EXTENSIONS = {"world": "linked lorebook", "regex_scripts": "regex script"}
_PLACEHOLDER = re.compile(
    r"""
      (?P<character> \{\{char\}\} | <bot> | <char> )
    | (?P<user> \{\{user\}\} | <user> )
    | \{\{original\}\}
    """,
    re.VERBOSE | re.IGNORECASE,
)
_OTHER_MACRO = re.compile(r"\{\{[^{}]+\}\}")
_NEW_EXAMPLE = re.compile("<start>", re.IGNORECASE)


def is_card(node: Node) -> bool:
    if node.has("spec") and str(node.get("spec").value).startswith("chara_card"):
        return True
    fields = _fields(node)
    return fields.has(*_FIELDS) and fields.has("name", "char_name", "first_mes")


def is_lorebook(node: Node) -> bool:
    """Returns whether this is a SillyTavern world-info file, or a card's lorebook by itself."""
    return lorebooks.has_entries(_fields(node))


def _fields(node: Node) -> Node:
    """Returns the card's fields. Beside `data`, those of V1 are only a copy for old programs."""
    return node.get("data") if node.has("data") and isinstance(node.get("data").value, dict) else node


def fill_placeholders(text: str, character: str, user: str) -> str:
    def name(placeholder: re.Match[str]) -> str:
        if placeholder["character"]:
            return character
        return user if placeholder["user"] else ""

    return _PLACEHOLDER.sub(name, text)


def read(node: Node, context: ImportContext) -> Archive:
    card = _fields(node)
    name = card.get("name", "char_name").text().strip()
    if not name:
        raise card.error('this character card has no "name".')
    called = card.get("nickname").text().strip() or name

    def filled(text: str) -> str:
        text = plain_lines(fill_placeholders(text, called, context.config.user.name)).strip()
        if _OTHER_MACRO.search(text):
            context.remark("Macros other than {{char}} and {{user}} stay as they were written.")
        return text

    builder = ConversationBuilder(context, title=name)
    agent = builder.speaker(name, human=False)
    system = _system_prompt(card, filled)
    builder.change(builder.setup.speaker(agent), system=system, lore=tuple(_lore(card, filled, context)))
    for greeting in _greetings(card):
        if text := filled(greeting.text()):
            builder.head = ROOT
            builder.add(agent, text, greeting)
    builder.head = min(builder.head, 1)  # the first greeting shows; the others are its alternatives
    _count_left_out(card, context)
    return builder.archive()


def read_lorebook(node: Node, context: ImportContext) -> Archive:
    """Returns a conversation that has only shared lore, to which characters can then be added."""
    book = _fields(node)

    def filled(text: str) -> str:
        text = plain_lines(fill_placeholders(text, "the character", context.config.user.name)).strip()
        if _OTHER_MACRO.search(text):
            context.remark("Macros other than {{char}} and {{user}} stay as they were written.")
        return text

    facts = tuple(lorebooks.facts_in(book, filled, context))
    if not facts:
        raise book.error("this lorebook has no entry that is switched on.")
    title = book.get("name").text().strip() or PurePath(context.file_name).stem
    builder = ConversationBuilder(context, title=title)
    builder.setup = replace(builder.setup, lore=facts)
    context.remark("A lorebook becomes a conversation with that lore. Open it, and /add your characters.")
    return builder.archive()


def _system_prompt(card: Node, filled: Callable[[str], str]) -> str:
    sections = []
    for heading, keys in _SECTIONS:
        parts = [filled(part) for part in _NEW_EXAMPLE.split(card.get(*keys).text())]
        if text := joined(*parts):
            sections.append(heading + text)
    return joined(*sections)


def _greetings(card: Node) -> Iterator[Node]:
    yield card.get("first_mes", "char_greeting")
    for key in ("alternate_greetings", "group_only_greetings"):
        more = card.get(key)
        if isinstance(more.value, str):
            yield more
        else:
            yield from more.items()


def _lore(card: Node, filled: Callable[[str], str], context: ImportContext) -> Iterator[Fact]:
    book = card.get("character_book")
    if not lorebooks.has_entries(book):
        context.skip_fields(card, {"character_book": "lorebook"})
        return
    yield from lorebooks.facts_in(book, filled, context)


def _count_left_out(card: Node, context: ImportContext) -> None:
    context.skip_fields(card, _LEFT_OUT)
    extensions = card.get("extensions")
    context.skip_fields(extensions, _EXTENSIONS)
    if extensions.has("depth_prompt"):
        context.skip_fields(extensions.get("depth_prompt"), {"prompt": "character's note"})
