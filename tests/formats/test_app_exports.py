"""Reading what ChatGPT, Claude, AI Studio, Gemini, Open WebUI and LibreChat export."""

import json
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from chatlab_tui.app.lab import Lab
from chatlab_tui.config.config import Config
from chatlab_tui.core.attachments import reader_of
from chatlab_tui.core.cast import AgentSettings, Rules
from chatlab_tui.core.commands import Ask
from chatlab_tui.core.errors import InputError
from chatlab_tui.formats.export import exported
from chatlab_tui.formats.importing import detect
from chatlab_tui.formats.importing.containers import json_reader, zip_file
from tests.support.app_exports import (
    DAY,
    claude_chat,
    encoded,
    gpt_chat,
    gpt_message,
    gpt_picture,
    gpt_tree,
    libre_message,
    studio_prompt,
    webui_chat,
    zipped,
)
from tests.support.damage import damaged
from tests.support.media import pdf, picture
from tests.support.openings import complaint
from tests.support.table import opened

PNG = picture()
DATA_URL = f"data:image/png;base64,{encoded(PNG)}"
ABSENT = "(A file was attached here, {}, but it was not imported: the export does not hold it.)"
THOUGHTS = {"content_type": "thoughts", "thoughts": [{"summary": "Birds", "content": "Recall."}]}
INSTRUCTIONS = {"content_type": "user_editable_context", "user_instructions": "Be brief."}
HIDDEN = {"is_visually_hidden_from_conversation": True}
CHATGPT = gpt_tree(
    [
        ("system", "root", gpt_message("system", "", **HIDDEN)),
        ("custom", "system", gpt_message("user", content=INSTRUCTIONS, **HIDDEN)),
        ("ask", "custom", gpt_message("user", "Do herons wade?")),
        ("think", "ask", gpt_message("assistant", content=THOUGHTS)),
        ("recap", "think", gpt_message("assistant", content={"content_type": "reasoning_recap"})),
        ("call", "recap", gpt_message("assistant", "herons", recipient="web")),
        ("found", "call", gpt_message("tool", "A page.")),
        ("yes", "found", gpt_message("assistant", "They do.", model_slug="o3")),
        ("other", "ask", gpt_message("assistant", "Often.", model_slug="gpt-4o")),
    ],
    current="yes",
)
CLAUDE = claude_chat(
    {"uuid": "q", "sender": "human", "text": "Do herons wade?"},
    {"uuid": "a", "parent_message_uuid": "q", "sender": "assistant", "text": "Often."},
    {
        "uuid": "b",
        "parent_message_uuid": "q",
        "sender": "assistant",
        "text": "Recall. They do.",
        "content": [{"type": "thinking", "thinking": "Recall."}, {"type": "text", "text": "They do."}],
    },
)
STUDIO = studio_prompt(
    {"role": "user", "text": "Do herons wade?"},
    {"role": "model", "isThought": True, "text": "Recall.", "parts": [{"text": "Re", "thought": True}]},
    {"role": "model", "text": "They do.", "parts": [{"text": "They"}, {"text": " do."}]},
)
GEMINI = {
    "model": "models/gemini-2.5-pro",
    "system_instruction": {"parts": [{"text": "Be brief."}]},
    "contents": [
        {"parts": [{"text": "Do herons wade?"}]},
        {"role": "model", "parts": [{"text": "Recall.", "thought": True}, {"functionCall": {"name": "f"}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "f"}}]},
        {"role": "model", "parts": [{"text": "They do."}]},
    ],
}
DETAILS = '<details type="reasoning" done="true">\n<summary>Thought</summary>\n&gt; Recall.\n</details>\n'
WEBUI = webui_chat(
    {
        "a": {"parentId": "q", "role": "assistant", "model": "qwen3:8b", "content": DETAILS + "They do."},
        "q": {"parentId": None, "role": "user", "content": "Do herons wade?", "timestamp": DAY + 5},
        "b": {"parentId": "q", "role": "assistant", "model": "phi4", "content": "Often."},
    },
    current="a",
)
PARTS = [{"type": "think", "think": "Recall."}, {"type": "text", "text": "They do."}]
QUESTION = libre_message("q", None, "Do herons wade?")
ANSWERS = [
    libre_message("b", "q", "", "Birder", model="gpt-4o", content=PARTS, createdAt="2025-01-02T00:00:00Z"),
    libre_message("a", "q", "Often.", "Birder", createdAt="2025-01-01T00:00:00Z"),
]
LIBRE = {"conversationId": "c1", "title": "Herons", "options": {"promptPrefix": "Be brief."}}
APPS = {
    "chatgpt": [CHATGPT],
    "claude": [CLAUDE],
    "studio": STUDIO,
    "gemini": GEMINI,
    "webui": [WEBUI],
    "webui without wrapper": WEBUI["chat"] | {"title": "Herons"},
    "libre": LIBRE | {"messages": [QUESTION, *ANSWERS]},
    "libre tree": LIBRE | {"messagesTree": [QUESTION | {"children": ANSWERS}]},
}


def texts(archive):
    return [message.text for message in archive.path()]


def files(archive):
    read = reader_of(archive.contents)
    return [(file.name, read(file.digest)) for message in archive.path() for file in message.attachments]


@pytest.mark.parametrize("stretch", [40, 1 << 20], ids=["large", "small"])
@pytest.mark.parametrize(
    ("app", "agent", "model", "title", "prompt", "branches"),
    [
        ("chatgpt", "ChatGPT", "o3", "Herons", "Be brief.", True),
        ("claude", "Claude", "", "Herons", "", True),
        ("studio", "Gemini", "gemini-2.5-pro", "chat", "Be brief.", False),
        ("gemini", "Gemini", "gemini-2.5-pro", "", "Be brief.", False),
        ("webui", "qwen3:8b", "qwen3:8b", "Herons", "Be brief.", True),
        ("webui without wrapper", "qwen3:8b", "qwen3:8b", "Herons", "Be brief.", True),
        ("libre", "Birder", "gpt-4o", "Herons", "Be brief.", True),
        ("libre tree", "Birder", "gpt-4o", "Herons", "Be brief.", True),
    ],
)
def test_each_app_gives_its_path_branches_and_reasoning(
    load, monkeypatch, stretch, app, agent, model, title, prompt, branches
):
    monkeypatch.setattr(detect, "BLOCK", stretch)
    monkeypatch.setattr(json_reader, "HELD", stretch)
    (archive,) = load(APPS[app]).archives
    question, reply = archive.path()
    speaker = archive.setup.speaker(reply.speaker)
    assert (question.text, reply.text) == ("Do herons wade?", "They do.")
    assert (reply.generation.model, reply.generation.reasoning.split()[-1]) == (model, "Recall.")
    assert (speaker.name, speaker.system, speaker.model) == (agent, prompt, "ollama/mine")
    assert (archive.setup.title, archive.setup.rules) == (title, Rules())
    others = [(m.parent, m.text) for m in archive.messages if m not in (question, reply)]
    assert others == [(question.id, "Often.")] * branches


def test_source_keys_stay_as_they_are_stored(load):
    assert [load(APPS[app]).archives[0].source for app in list(APPS)[:7]] == [
        "chatgpt:c1",
        "claude:c1",
        "aistudio:79d60f3febc0a8a03e49e7f9#dff0bd1de0982319b8f746e5",
        "gemini:64a0a4d554dcdfbf8853d6561417d0d9",
        "openwebui:c1",
        "openwebui:6ad379550396cd6bcbd1d3f1#0d22aa867e66a1a01542de7b",
        "librechat:c1",
    ]


def test_chatgpt_keeps_dates_and_counts_its_scaffolding(load):
    imported = load([CHATGPT])
    (archive,) = imported.archives
    assert [archive.created, *(m.created for m in archive.path())] == [DAY, DAY + 180, DAY + 240]
    assert imported.notes == ["Skipped 1 tool call, 1 tool result."]


def test_without_a_current_node_the_path_is_the_newest(load):
    assert texts(load([CHATGPT | {"current_node": "gone"}]).archives[0])[-1] == "Often."


def test_chatgpts_marks_become_links_or_go(load):
    cite = "\ue200cite\ue202turn0search1\ue201"
    text = f'See \ue200entity\ue202["bird","Ardea"]\ue201. {cite} More \ue200cite\ue202x\ue201.【4†source】'
    reply = gpt_message("assistant", text, content_references=[{"matched_text": cite, "alt": "([A](b))"}])
    assert texts(load(gpt_chat("Hi", reply)).archives[0])[1] == "See Ardea. ([A](b)) More."


def test_a_canvas_and_an_artifact_are_part_of_the_reply(load):
    call = json.dumps({"name": "ode", "type": "document", "content": "O heron"})
    canvas = gpt_message("assistant", call, recipient="canmore.create_textdoc")
    artifact = {"type": "tool_use", "name": "artifacts", "input": {"title": "ode", "content": "O heron"}}
    blocks = [artifact, {"type": "tool_result"}, {"type": "text", "text": "Done."}]
    imported = load(
        gpt_chat(canvas, gpt_message("tool", "ok"), gpt_message("assistant", "Done.")),
        claude_chat({"sender": "assistant", "content": blocks}),
    )
    assert list(map(texts, imported.archives)) == [["ode:\n\n```\nO heron\n```\n\nDone."]] * 2


def test_a_zip_gives_every_part_of_a_split_export_with_its_files(load, tmp_path):
    uploads = [
        {"id": f"file-{n}", "name": name} for n, name in enumerate(["a.png", "b.pdf", "c.doc", "d.txt"])
    ]
    chat = gpt_chat(
        gpt_message("user", gpt_picture("file-0"), "Draw it.", attachments=uploads),
        gpt_message("tool", gpt_picture("file_9f")),
        gpt_message("assistant", "Here."),
    )
    content = {
        "x/conversations-001.json": [gpt_chat("Second", key="c2")],
        "x/conversations-000.json": [chat],
        "__MACOSX/x/._conversations-000.json": b"\0",
        "x/user.json": {"id": "me"},
        "x/file-0-a.png": PNG,
        "x/file-1.dat": pdf("Wading"),
        "x/file-2.dat": b"\0\1",
        "../../file_9f-drawn.png": PNG,
    }
    imported = load(zipped(content))
    first, second = imported.archives
    binary = "(A file was attached here, c.doc, but it was not imported: this is binary.)"
    assert texts(first) == [f"Draw it.\n\n{binary}\n\n{ABSENT.format('d.txt')}", "Here."]
    assert files(first) == [("a.png", PNG), ("b.pdf", pdf("Wading")), ("file_9f-drawn.png", PNG)]
    assert (texts(second), imported.notes) == (["Second"], ["Skipped 2 attachments."])
    assert not list(tmp_path.parent.parent.glob("file_9f*"))


def test_a_zip_of_ai_studio_prompts_takes_titles_from_their_names(load):
    archives = load(zipped({"AI Studio/Herons v1.5": STUDIO, "AI Studio/photo": PNG})).archives
    assert [archive.setup.title for archive in archives] == ["Herons v1.5"]


def user_with(part):
    return [{"role": "user", "content": [part, {"type": "text", "text": "Look."}]}]


@pytest.mark.parametrize(
    "record",
    [
        user_with({"type": "image_url", "image_url": {"url": DATA_URL}}),
        user_with({"type": "input_image", "image_url": DATA_URL}),
        user_with({"type": "file", "file": {"filename": "image.png", "file_data": DATA_URL}}),
        user_with({"type": "image", "source": {"media_type": "image/png", "data": encoded(PNG)}}),
        [{"parts": [{"inline_data": {"mime_type": "image/png", "data": encoded(PNG)}}, {"text": "Look."}]}],
        studio_prompt(
            {"role": "user", "inlineImage": {"mimeType": "image/png", "data": encoded(PNG)}},
            {"role": "user", "text": "Look."},
        ),
        webui_chat({"q": {"role": "user", "content": "Look.", "files": [{"url": DATA_URL}]}}, "q"),
    ],
)
def test_an_inline_picture_is_attached(load, record):
    (archive,) = load(record).archives
    assert (texts(archive), files(archive)) == (["Look."], [("image.png", PNG)])


def test_extracted_text_is_attached_and_other_files_are_named(load):
    uploads = {
        "attachments": [{"file_name": "a.doc", "extracted_content": "Wading"}],
        "files": [{"file_name": "a.doc"}, {"file_name": "b.png"}],
    }
    webui = [{"name": "a.doc", "file": {"data": {"content": "Wading"}}}, {"name": "b.png", "url": "/x"}]
    libre = [{"filename": "a.doc", "text": "Wading"}, {"filename": "b.png", "filepath": "/x"}]
    archives = load(
        claude_chat({"sender": "human", "text": ""} | uploads),
        webui_chat({"q": {"role": "user", "content": "", "files": webui}}, "q"),
        LIBRE | {"messages": [libre_message("q", None, "", files=libre)]},
    ).archives
    assert [(texts(a), files(a)) for a in archives] == [
        ([ABSENT.format("b.png")], [("a.doc", b"Wading")])
    ] * 3


def test_a_file_outside_the_import_is_never_read(load, tmp_path):
    (path := tmp_path / "file-1.png").write_bytes(PNG)
    links = [
        user_with({"type": "image_url", "image_url": {"url": url}}) for url in (str(path), path.as_uri())
    ]
    archives = load(*links).archives + load(gpt_chat(gpt_message("user", gpt_picture("file-1")))).archives
    assert [files(archive) for archive in archives] == [[], [], []]


@pytest.mark.parametrize(
    ("data", "cause"),
    [(encoded(PNG[:50]), "this picture is damaged or cut off"), ("é", "its base64 is damaged")],
)
def test_a_damaged_picture_leaves_a_line(load, data, cause):
    (archive,) = load(user_with({"type": "image_url", "image_url": f"data:image/png;base64,{data}"})).archives
    assert texts(archive) == [
        f"Look.\n\n(A file was attached here, image.png, but it was not imported: {cause}.)"
    ]


def test_a_failed_librechat_reply_is_sent_to_nobody(load):
    record = LIBRE | {"messages": [QUESTION, libre_message("a", "q", "Rate limit", "GPT", error=True)]}
    assert [message.hidden for message in load(record).archives[0].path()] == [False, True]


def test_a_librechat_tree_may_be_as_deep_as_the_conversation_is_long(load):
    turns = (libre_message(str(n + 1), str(n), f"Turn {n}", ("User", "GPT")[n % 2]) for n in range(1500))
    tree = "".join(json.dumps(turn)[:-1] + ', "children": [' for turn in turns) + "]}" * 1500
    (archive,) = load(f'{{"conversationId": "c", "messagesTree": [{tree}], "title": "Deep"}}').archives
    assert (archive.setup.title, texts(archive)) == ("Deep", [f"Turn {n}" for n in range(1500)])


@pytest.mark.slow
def test_a_chatgpt_conversation_may_be_larger_than_other_objects(load):
    turns = [f"Turn {n} " + "word " * 400 + "end" for n in range(3000)]
    assert texts(load([gpt_chat(*turns)]).archives[0]) == turns


def test_odd_conversations_are_named_and_the_rest_are_read(load):
    loop = gpt_tree([("a", "b", gpt_message("user", "A")), ("b", "a", gpt_message("user", "B"))], "a")
    odd = [None, loop, {"name": "Hm"}, {"mapping": 3}, gpt_chat(), gpt_chat("x" * 2_000_001, title="Long")]
    imported = load([*odd, CHATGPT])
    assert (len(imported.archives), imported.refused) == (1, 6)
    assert imported.refusals == [
        'Skipped conversation 1: this is not a conversation: it has no "messages" or "conversations".',
        'Skipped conversation 2, "Herons": some of its messages are each other\'s parents.',
        'Skipped conversation 3, "Hm": this is not a conversation: it has no "messages" or "conversations".',
        'Skipped conversation 4: "mapping" should be an object, not a number.',
        'Skipped conversation 5, "Herons": it has no messages.',
        'Skipped conversation 6, "Long": A message can hold 2,000,000 characters, and this has 2,000,001.',
    ]


def test_many_skipped_for_one_cause_do_not_hide_another(load):
    refusals = load([CHATGPT, *[gpt_chat()] * 200, {"mapping": 3}]).refusals
    assert len(refusals) == 22 and "conversation 202" in refusals[-2] and refusals[-1] == "Skipped 180 more."


GOOD = zipped({"conversations.json": [CHATGPT]})
FLAGS = GOOD.index(b"PK\1\2") + 8


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOOD[:-30], "this zip file is damaged or cut off"),
        (GOOD[:80] + b"\xff" * 8 + GOOD[88:], "conversations.json: it is damaged in the zip file"),
        (GOOD[:FLAGS] + b"\1" + GOOD[FLAGS + 1 :], "conversations.json: it is encrypted"),
        (zipped({"conversations.json": []}, zipfile.ZIP_BZIP2), "packed by an unusual method"),
        (zipped({"notes.txt": b"Hm"}), "holds no conversations.json"),
        (zipped({}), "holds no conversations.json"),
        (zipped({"conversations.json": []}), "there is no conversation"),
        (zipped({"conversations.json": b"[\n{oops"}), "conversations.json: line 2: not valid JSON"),
        (json.dumps([CHATGPT] * 2)[:-9], "the file ends too soon"),
        (json.dumps(claude_chat({"sender": "bard"})), 'conversation 1, "Herons": the sender "bard" is not'),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "bytes",
)
def test_a_broken_export_is_refused_with_the_cause(load, content, message):
    assert message in complaint(load, content)


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (zip_file, "ALLOWANCE", "unpacks to more than 100 times its size"),
        (zip_file, "MAX_LISTING", "lists too many files"),
        (detect, "MAX_FILE_BYTES", "conversations.json: larger than the limit"),
    ],
)
def test_a_zip_is_bounded(load, monkeypatch, module, limit, message):
    monkeypatch.setattr(module, limit, 50)
    assert message in complaint(load, zipped({"conversations.json": b" " * 1_000_000}))


@given(st.data())
def test_a_damaged_zip_is_read_or_refused_in_words(load, data):
    at = data.draw(st.integers(4, len(GOOD)))
    new = data.draw(st.binary(min_size=1, max_size=4))
    with suppress(InputError):
        assert texts(load(GOOD[:at] + new + GOOD[at + len(new) :]).archives[0])[-1] == "They do."


@pytest.mark.slow
@settings(max_examples=400)
@given(data=st.one_of(*map(damaged, APPS.values())))
def test_a_damaged_export_is_refused_or_else_gives_a_sound_conversation(load, data):
    try:
        archives = load(json.dumps(data, indent=1)).archives
    except InputError:
        return
    for archive in archives:
        assert load(exported(archive, "", "json", Config())).archives == [replace(archive, source="")]


def test_an_agent_gets_a_model_of_its_own_vendor_if_the_user_has_one(load):
    config = Config(
        agents=(AgentSettings(name="A", model="openai/a"), AgentSettings(name="B", model="anthropic/b"))
    )
    archives = load(CLAUDE, CHATGPT, STUDIO, config=config).archives
    assert [archive.setup.agents[0].model for archive in archives] == ["anthropic/b", "openai/a", "openai/a"]


@pytest.mark.parametrize("app", APPS)
async def test_another_agent_can_join_and_either_can_be_asked(load, fake, app):
    lab = Lab(fake.config(default_model="lab/tiny"))
    (archive,) = load(APPS[app], config=lab.config).archives
    first = archive.setup.speaker(archive.path()[-1].speaker)
    fake.say("Egrets too.")
    fake.say("Quite.")
    async with opened(lab.library.create(archive), lab.models, "User") as room:
        for agent in (room.editor.add_agent("Ann", model="lab/tiny"), first):
            room.send(Ask((agent.id,)))
            await room.idle()
        assert [message.text for message in room.reader.before(None, 2)] == ["Egrets too.", "Quite."]
    await lab.models.close()
    to_ann, to_first = ("\n".join(text for _, text in request.messages) for request in fake.requests)
    assert f"[{first.name}]: They do." in to_ann and "[Ann]: Egrets too." in to_first
    assert "Recall." not in to_ann + to_first and "Often." not in to_ann + to_first
