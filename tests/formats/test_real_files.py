"""Files as other programs really save them: UTF-16, citation marks and lorebooks."""

import json
from pathlib import Path

import pytest

from chatlab_tui.config.config import Config
from chatlab_tui.config.toml_files import read_toml
from chatlab_tui.core.cast import Fact
from chatlab_tui.formats.importing.detect import ImportFile
from chatlab_tui.tools.folder_search import search
from tests.support.app_exports import gpt_chat, gpt_message

CITE = "\ue200cite\ue202turn0search0\ue201"
PAGE = {"url": "https://example.org/a_(b)", "title": "Herons [1]"}
LINK = "([Herons (1)](https://example.org/a_%28b%29))"


def imported(value, encoding="utf-8"):
    Path("Kingdom.json").write_text(json.dumps(value, ensure_ascii=False), encoding)
    (archive,) = ImportFile(Path("Kingdom.json"), Config())
    return archive


def test_utf_16_is_read_wherever_text_is():
    assert [message.text for message in imported(gpt_chat("Größe?"), "utf-16").messages] == ["Größe?"]
    Path("a.toml").write_text('\r\ntitle = "Größe"\r\n', "utf-16")
    assert read_toml(Path("a.toml")) == {"title": "Größe"}
    assert search("größe", [Path("a.toml")], Path()) == 'a.toml:2: title = "Größe"'


@pytest.mark.parametrize(
    ("text", "metadata", "expected"),
    [
        (f"Grey. {CITE}", {"content_references": [{"matched_text": CITE, "items": [PAGE]}]}, f"Grey. {LINK}"),
        ("Grey【3†source】", {"citations": [{"start_ix": 4, "end_ix": 14, "metadata": PAGE}]}, f"Grey{LINK}"),
        (f"Grey. {CITE}", {"content_references": [{"matched_text": CITE, "alt": CITE}]}, "Grey."),
        ("Grey. \ue200cite\ue202turn0sea", {}, "Grey."),
        ("\ue203Grey.\ue204\ue205 \ue202turn0search1\ue202turn0news2 Tall.", {}, "Grey. Tall."),
    ],
    ids=range(5),
)
def test_a_citation_becomes_a_link_or_goes(text, metadata, expected):
    chat = gpt_chat("Colour?", gpt_message("assistant", text, **metadata))
    assert list(imported(chat).messages)[-1].text == expected


def test_marks_go_from_reasoning_and_from_what_the_user_quotes():
    thoughts = {"content_type": "thoughts", "thoughts": [{"content": f"It is grey. {CITE}"}]}
    chat = gpt_chat(
        f"Why grey {CITE}?", gpt_message("assistant", content=thoughts), gpt_message("assistant", "So.")
    )
    question, reply = imported(chat).messages
    assert (question.text, reply.generation.reasoning) == ("Why grey?", "It is grey.")


def test_a_cards_entry_with_probability_0_is_not_sent():
    entries = [
        {"content": "Never.", "constant": True, "extensions": {"probability": 0, "useProbability": True}},
        {"content": "Always.", "constant": True, "extensions": {"probability": 0, "useProbability": False}},
    ]
    card = {"name": "Mira", "first_mes": "Hello.", "character_book": {"entries": entries}}
    assert imported(card).setup.agents[0].lore == (Fact(text="Always."),)


def test_a_world_info_file_is_imported_as_lore():
    entries = [
        {"key": ["mill", "miller"], "content": "It burned.", "probability": 100, "disable": False},
        {"key": [], "content": "It is winter.", "constant": True},
        {"key": ["well"], "content": "Switched off.", "disable": True},
        {"key": ["inn"], "content": "Never.", "probability": 0, "useProbability": True},
    ]
    setup = imported({"entries": dict(enumerate(entries))}).setup
    assert setup.title == "Kingdom"
    assert setup.lore == (Fact(keys=("mill", "miller"), text="It burned."), Fact(text="It is winter."))
