"""Character cards, V1 to V3: an agent, and a conversation that opens with its greetings."""

import re
from collections.abc import Callable, Iterator

from chatlab_tui.core.cast import Fact
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import ROOT
from chatlab_tui.formats.importing.building.builder import ConversationBuilder, ImportContext, plain_lines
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
    r"(\{\{char\}\}|<bot>|<char>)|(\{\{user\}\}|<user>)|\{\{original\}\}", re.IGNORECASE
)
_OTHER_MACRO = re.compile(r"\{\{[^{}]+\}\}")
_NEW_EXAMPLE = re.compile("<start>", re.IGNORECASE)


def is_card(node: Node) -> bool:
    if node.has("spec") and str(node.value["spec"]).startswith("chara_card"):
        return True
    fields = _fields(node)
    return fields.has(*_FIELDS) and fields.has("name", "char_name", "first_mes")


def _fields(node: Node) -> Node:
    """Beside `data`, the V1 fields are only a copy for old programs."""
    return node.get("data") if node.has("data") and isinstance(node.value["data"], dict) else node


def expand(text: str, character: str, user: str) -> str:
    return _PLACEHOLDER.sub(lambda match: character if match[1] else user if match[2] else "", text)


def read(node: Node, context: ImportContext) -> Archive:
    card = _fields(node)
    name = card.get("name", "char_name").text().strip()
    if not name:
        raise card.error('this character card has no "name".')
    called = card.get("nickname").text().strip() or name

    def filled(text: str) -> str:
        text = plain_lines(expand(text, called, context.config.user.name)).strip()
        if _OTHER_MACRO.search(text):
            context.remark("Macros other than {{char}} and {{user}} stay as they were written.")
        return text

    sections = []
    for heading, keys in _SECTIONS:
        parts = (filled(part) for part in _NEW_EXAMPLE.split(card.get(*keys).text()))
        if text := "\n\n".join(filter(None, parts)):
            sections.append(heading + text)
    builder = ConversationBuilder(context, title=name)
    agent = builder.speaker(name, human=False)
    builder.change(
        builder.setup.speaker(agent), system="\n\n".join(sections), lore=tuple(_lore(card, filled, context))
    )
    greetings = [card.get("first_mes", "char_greeting")]
    for more in (card.get("alternate_greetings"), card.get("group_only_greetings")):
        greetings += [more] if isinstance(more.value, str) else more.items()
    for greeting in greetings:
        if text := filled(greeting.text()):
            builder.head = ROOT
            builder.add(agent, text, greeting)
    builder.head = min(builder.head, 1)  # the first greeting shows; the others are its alternatives
    _count_left_out(card, context)
    return builder.archive()


def _lore(card: Node, filled: Callable[[str], str], context: ImportContext) -> Iterator[Fact]:
    book = card.get("character_book")
    if not book.has("entries") or not isinstance(book.get("entries").value, list):
        context.skip_fields(card, {"character_book": "lorebook"})
        return
    for entry in book.get("entries").items():
        named = entry.get("keys", "key")
        words = (
            named.text().split(",") if isinstance(named.value, str) else [key.text() for key in named.items()]
        )
        keys, always = tuple(filter(None, map(filled, words))), entry.get("constant").flag()
        if entry.get("enabled").value is False or not (text := filled(entry.get("content").text())):
            continue
        if any(re.fullmatch("/.+/[a-z]*", key) for key in keys) or (
            entry.get("selective").flag() and entry.get("secondary_keys").value
        ):
            context.remark("In a lorebook, only plain keywords count: patterns and secondary keys do not.")
        if keys or always:
            yield Fact(keys=() if always else keys, text=text)


def _count_left_out(card: Node, context: ImportContext) -> None:
    context.skip_fields(card, _LEFT_OUT)
    extensions = card.get("extensions")
    context.skip_fields(extensions, _EXTENSIONS)
    if extensions.has("depth_prompt"):
        context.skip_fields(extensions.get("depth_prompt"), {"prompt": "character's note"})
