import base64
import io
import json
import struct
import zipfile
import zlib
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chatlab_tui.app.lab import Lab
from chatlab_tui.config.config import Config, User
from chatlab_tui.core.cast import Fact
from chatlab_tui.core.commands import Ask
from chatlab_tui.core.errors import InputError
from chatlab_tui.formats.export import exported
from chatlab_tui.formats.importing import detect
from chatlab_tui.formats.importing.apps import card_files
from chatlab_tui.formats.importing.detect import read_agents
from tests.support.damage import damaged
from tests.support.reasoning import MARKED
from tests.support.table import opened

TURNS = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Où est 李白?"},
    {"role": "assistant", "content": "Here.\nDrinking."},
]
SHARED = [{"from": "human", "value": "Où est 李白?"}, {"from": "gpt", "value": "Here.\nDrinking."}]
LINE = json.dumps({"messages": TURNS}, ensure_ascii=False)
CARD = {
    "name": "Mira",
    "description": "{{char}} keeps a lighthouse.\r\n<BOT> trusts {{User}}.",
    "personality": "dry",
    "first_mes": "Wipe your boots, <USER>.",
    "mes_example": "<START>\n{{char}}: Hm.\n<START>\n{{char}}: Ha.",
}
V3 = {"spec": "chara_card_v3", "name": "Old", "data": CARD | {"alternate_greetings": ["Go away."]}}
GROUP = [
    {"user_name": "unused", "character_name": "unused", "chat_metadata": {"world_info": "Coast"}},
    {"name": "Sam", "is_user": True, "mes": "Anyone home?"},
    {"name": "Mira", "mes": "No, edited.", "swipes": ["Yes.", "No.", "Perhaps."], "swipe_id": 1},
    {"name": "Tom", "is_system": True, "mes": "A secret."},
    {"name": "SillyTavern System", "is_system": True, "mes": "Help text."},
    {"name": "Tom", "mes": {"message": "Me."}, "extra": {"api": "ooba", "model": "m", "image": "x.png"}},
]


def said(archive):
    return [(archive.setup.speaker(m.speaker).name, m.text) for m in archive.path()]


def png(**cards):
    chunks = [
        (b"tEXt", key.encode() + b"\0" + base64.b64encode(json.dumps(card).encode()))
        for key, card in cards.items()
    ]
    return card_files.PNG + b"".join(
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        for kind, body in [*chunks, (b"IEND", b"")]
    )


def charx(card):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("card.json", json.dumps(card))
    return data.getvalue()


@pytest.mark.parametrize(
    "text",
    [
        LINE,
        "\ufeff\r\n" + LINE + "\r\n\r\n",
        json.dumps(TURNS),
        json.dumps([TURNS]),
        json.dumps([{"messages": TURNS, "id": 7, "score": float("nan")}], indent=4),
        "\n".join(map(json.dumps, TURNS)),
        LINE.replace("\\n", "\\r\\n").replace('"user"', '"User"').replace('"system"', '"developer"'),
        json.dumps([t | {"content": [{"type": "text", "text": t["content"]}]} for t in TURNS]),
        json.dumps([t | {"content": [{"type": "text", "value": t["content"]}]} for t in TURNS]),
        json.dumps({"system": "Be brief.", "conversations": SHARED}),
        json.dumps({"conversations": [{"from": "system", "value": "Be brief."}, *SHARED]}),
        json.dumps({"conversations": TURNS}),
    ],
)
def test_every_spelling_gives_the_same_conversation(load, text):
    imported = load(text)
    (archive,), (agent,) = imported.archives, imported.archives[0].setup.agents
    assert said(archive) == [("User", "Où est 李白?"), ("Assistant", "Here.\nDrinking.")]
    assert (agent.system, agent.model, imported.notes) == ("Be brief.", "ollama/mine", [])
    assert json.loads(exported(archive, "", "openai", Config())) == {"messages": TURNS}


def test_what_is_skipped_is_counted(load):
    picture = [{"type": "image_url", "image_url": {"url": "x"}}, {"type": "text", "text": "What is it?"}]
    turns = [
        {"role": "user", "content": picture},
        {"role": "assistant", "content": None, "tool_calls": [{}, {}]},
        {"role": "tool", "content": "a heron"},
        {"role": "assistant", "content": " "},
        {"role": "assistant", "content": "A heron \ud83d."},
    ]
    imported = load({"messages": turns, "tools": [{}]}, {"messages": []})
    note = "(A file was attached here, x, but it was not imported: the export does not hold it.)"
    assert said(imported.archives[0]) == [("User", f"What is it?\n\n{note}"), ("Assistant", "A heron �.")]
    assert imported.notes == [
        "Skipped 1 tool definition, 1 image, 2 tool calls, 1 tool result, 1 empty message, "
        "1 empty conversation."
    ]


def test_names_make_a_cast_and_leave_the_users_name_free(load):
    turns = [{"role": "assistant", "name": name, "content": "Hi"} for name in ("Ann", "kim")]
    (archive,) = load([TURNS[0], *turns, TURNS[1]], config=Config(user=User("Kim"))).archives
    assert [name for name, _ in said(archive)] == ["Ann", "kim (agent)", "Kim"]
    assert archive.setup.premise == "Be brief."
    assert [agent.model for agent in archive.setup.agents] == ["", ""]


@pytest.mark.parametrize("rows", [GROUP, GROUP[1:]], ids=["header", "no header"])
def test_a_group_chat_takes_its_cast_from_the_messages(load, rows):
    imported = load(*rows)
    (archive,) = imported.archives
    assert [agent.name for agent in archive.setup.agents] == ["Mira", "Tom"]
    assert [(m.text, m.hidden) for m in archive.path()] == [
        ("Anyone home?", False),
        ("No, edited.", False),
        ("A secret.", True),
        ("Help text.", True),
        ("Me.", False),
    ]
    assert [m.text for m in archive.messages if m.parent == 1] == ["Yes.", "No, edited.", "Perhaps."]
    assert archive.path()[-1].generation.model == "ooba/m"
    assert imported.notes[0] == ("Skipped 1 lorebook, 1 image." if rows is GROUP else "Skipped 1 image.")


LOCAL = datetime(2023, 8, 16, 11, 55).timestamp()
ZULU = datetime(2023, 8, 16, 11, 55, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("spelling", "seconds"),
    [
        *((s, ZULU) for s in (ZULU * 1000, str(int(ZULU)), "2023-08-16T11:55:00.000Z")),
        ("August 16, 2023 11:55am", LOCAL),
        ("August 16, 2023 11:55pm", LOCAL + 12 * 3600),
        *((s, LOCAL + 41) for s in ("2023-8-16 @11h 55m 41s 338ms", "2023-08-16@11h55m41s")),
    ],
)
def test_dates(load, spelling, seconds):
    assert load(GROUP[1] | {"send_date": spelling}).archives[0].messages[0].created == seconds


def test_an_ambiguous_date_is_reported_and_not_guessed(load):
    imported = load(GROUP[1] | {"send_date": ZULU}, GROUP[1] | {"send_date": "01/02/2024"})
    assert [m.created for m in imported.archives[0].messages] == [ZULU, ZULU]
    assert imported.notes[0] == "Skipped 1 unclear date."


@pytest.mark.parametrize(
    "card", [CARD, V3, png(chara={"name": "Old"}, ccv3=V3), png(chara=CARD), charx(V3)], ids=range(5)
)
def test_a_card_becomes_an_agent_with_its_greeting(load, card):
    (archive,) = load(card).archives
    assert said(archive) == [("Mira", "Wipe your boots, User.")]
    assert archive.setup.agents[0].system == (
        "Mira keeps a lighthouse.\nMira trusts User.\n\nPersonality: dry\n\n"
        "Examples of dialogue:\nMira: Hm.\n\nMira: Ha."
    )


def test_a_cards_other_greetings_are_alternatives_and_its_lorebook_is_reported(load, tmp_path):
    imported = load(V3 | {"data": V3["data"] | {"character_book": "elsewhere"}})
    assert [(m.parent, m.text) for m in imported.archives[0].messages][1:] == [(0, "Go away.")]
    agents, notes = read_agents(tmp_path / "chat.txt", Config())
    assert ([agent.name for agent in agents], notes) == (["Mira"], ["Skipped 1 lorebook."])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "there is no conversation"),
        (f"{LINE}\n\n{LINE[:-2]}\n{LINE}\n", "line 3: not valid JSON: the line ends before"),
        (f"{LINE[:-1]}\n{LINE}\n", "line 1: not valid JSON: the line ends before"),
        (f"{LINE}\n{LINE[:40]}", "line 2: not valid JSON: the file ends too soon"),
        ('[\n{"role": "user", "content": "a"},\n]', "remove the comma"),
        ("{\n“messages”: []}", "line 2: not valid JSON at column 1: use straight"),
        (b"\n" + LINE.encode("cp1252", "replace"), "line 2: this is not UTF-8"),
        (json.dumps([TURNS[0], {"role": "asistant"}], indent=1), 'line 7: the role "asistant"'),
        (f'{LINE}\n{{"messages": "hi"}}', 'line 2: "messages" should be a list, not text'),
        (f'{LINE}\n{{"messages": [{{"role": "user"}}]}}', 'line 2: this message has no "content"'),
        (f'{LINE}\n{{"prompt": 1}}', "line 2: this is not a conversation"),
        ('{"mes": "a"}\n{"name": "b"}', 'line 2: this row of the chat has no "mes"'),
        ("[" * 101 + "]" * 101, "limit of 100 levels"),
        ("[" * 100_000, "limit of 100 levels"),
        (json.dumps([{"role": "user", "content": "x" * 2_000_001}]), "line 1: A message can hold"),
        ('title = "x"\n[[agents]]\n', "this is a scenario"),
        (png(), "holds no character card"),
        (png(chara=CARD)[:60], "cut off"),
        (png(chara={"first_mes": "Hi"}), 'has no "name"'),
        (charx(V3)[:50], "damaged"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_a_broken_file_is_named_with_its_line_and_the_cause(load, content, message):
    with pytest.raises(InputError, match=r"chat\.txt: ") as refusal:
        load(content)
    assert message in str(refusal.value)


@pytest.mark.slow
@settings(max_examples=300)
@given(data=st.one_of(*map(damaged, (GROUP, V3, {"messages": TURNS}, [{"conversations": SHARED}]))))
def test_a_damaged_file_is_refused_or_else_gives_a_sound_conversation(load, data):
    try:
        archives = load(json.dumps(data, indent=1)).archives
    except InputError as error:
        assert "chat.txt: " in str(error)
        return
    for archive in archives:
        assert load(exported(archive, "", "json", Config())).archives == [archive]


def test_size_limits(load, monkeypatch):
    monkeypatch.setattr(card_files, "MAX_CARD_BYTES", 100)
    with pytest.raises(InputError, match="card inside is larger than the limit"):
        load(charx(V3))
    monkeypatch.setattr(detect, "MAX_FILE_BYTES", 100)
    with pytest.raises(InputError, match="Split it"):
        load(LINE)


@pytest.mark.parametrize(
    "content", [[TURNS], [{"conversations": SHARED}], GROUP, [png(ccv3=V3)]], ids=range(4)
)
async def test_an_import_can_be_continued_at_once(load, fake, content):
    lab = Lab(fake.config(default_model="lab/tiny", user={"name": "Kim"}))
    (archive,) = load(*content, config=lab.config).archives
    fake.say("Welcome back.")
    async with opened(lab.library.create(archive), lab.models, "Kim") as room:
        room.editor.post("Still there?")
        room.send(Ask((archive.setup.agents[0].id,)))
        await room.idle()
        last = room.reader.before(None, 1)[0]
    await lab.models.close()
    sent = "\n".join(text for _, text in fake.requests[0].messages)
    assert (last.text, last.status) == ("Welcome back.", "complete")
    assert archive.path()[0].text in sent and "Still there?" in sent and "secret" not in sent


@pytest.mark.parametrize(
    "turn",
    [{"role": "assistant", "content": reply} for reply in MARKED]
    + [
        {"role": "model", "parts": [{"text": "Floor 40.", "thought": True}, {"text": "I ask 90."}]},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Floor 40."}, "I ask 90."]},
        {"role": "assistant", "content": [{"type": "reasoning_text", "text": "Floor 40."}, "I ask 90."]},
        {"from": "gpt", "value": MARKED[0]},
        {"name": "Ann", "mes": MARKED[0]},
    ],
)
def test_reasoning_is_set_apart(load, turn):
    (message,) = load(turn).archives[0].messages
    assert message.text == "I ask 90." and "Floor 40." in message.generation.reasoning


def test_a_persons_tags_are_their_words(load):
    assert said(load({"role": "user", "content": MARKED[0]}).archives[0]) == [("User", MARKED[0])]


def test_a_lone_alternate_greeting_may_be_a_string(load):
    card = {"name": "Ann", "first_mes": "Hello.", "alternate_greetings": "Go away."}
    assert [message.text for message in load(card).archives[0].messages] == ["Hello.", "Go away."]


def test_a_cards_lorebook_becomes_its_agents_lore(load):
    entries = [
        {"keys": ["mill", "{{user}}"], "content": "{{char}} burned it."},
        {"keys": ["x"], "content": "Off.", "enabled": False},
        {"keys": ["y"], "content": "Always.", "constant": True},
    ]
    (agent,) = (
        load(V3 | {"data": V3["data"] | {"character_book": {"entries": entries}}}).archives[0].setup.agents
    )
    assert agent.lore == (Fact(keys=("mill", "User"), text="Mira burned it."), Fact(text="Always."))
