"""A text that is too large for a window: what is sent, the tools for the rest, and who may use them."""

import re

import pytest

from chatlab_tui.core.attachments import reader_of
from chatlab_tui.core.errors import ToolError
from chatlab_tui.core.labels import unseen_labels
from chatlab_tui.core.replies.attachment_tools import attachment_tools
from chatlab_tui.files.reading import from_bytes, from_text
from tests.support.fake_vendors import MODELS, Answer, Fail
from tests.support.fake_vendors.script import Call
from tests.support.media import pdf

LINES = [f"request {number} was served in good time" for number in range(1, 5001)]
LINES[2499] = "ERROR the disk Größe-7 is full"
LOG = "\n".join(LINES) + "\n"


def tools_for(*texts, size=2000):
    files = [from_text(text, "app.log") for text in texts]
    read = reader_of(blob for file in files for blob in file.contents)
    tools = attachment_tools([file.attachment for file in files], read, size)
    return tools["search_attachment"].run, tools["read_attachment"].run


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"text": "GRÖßE"}, "2500: ERROR the disk Größe-7 is full"),
        ({"text": "^(error|fatal)", "regex": True}, "2500: ERROR the disk Größe-7 is full"),
        ({"text": "[ERROR]"}, "Nothing matches."),
        ({"text": "e", "line": 5000}, "5000: request 5000 was served in good time"),
    ],
)
async def test_a_search_gives_numbered_lines(arguments, expected):
    search, _ = tools_for(LOG)
    assert await search({"file": "app.log"} | arguments) == expected


async def test_reading_and_searching_go_on_without_losing_a_line():
    search, read = tools_for(LOG)
    for tool, arguments in ((read, {}), (search, {"text": "^", "regex": True})):
        rows = []
        line = 4800
        while line:
            result = await tool(arguments | {"line": line})
            assert len(result) < 2200
            rows += re.findall(r"^\d+: (.*)", result, re.MULTILINE)
            more = re.search(r"from line (\d+)\.\]", result)
            line = int(more[1]) if more else 0
        assert rows == LINES[4799:]


async def test_one_very_long_line_is_searched_and_read_by_column():
    text = "é" * 5000 + "needle" + "ü" * 5000
    search, read = tools_for(text, size=2001)
    assert re.fullmatch("1, column 9801: é+needleü+…", await search({"text": "needle"}))
    seen = ""
    column = 1
    while column:
        result = await read({"column": column})
        seen += re.search(r": ([^…\n]*)", result)[1]
        more = re.search(r"column (\d+)\.\]", result)
        column = int(more[1]) if more else 0
    assert seen == text


async def test_a_name_means_the_newest_version_and_an_id_any():
    _, read = tools_for("old", "new")
    assert await read({"file": "app.log"}) == "1: new"
    assert await read({"file": from_text("old", "x").attachment.digest[:8]}) == "1: old"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"text": "(", "regex": True}, "no regular expression"),
        ({"text": "a", "line": 5001}, "last line is 5000"),
        ({"text": "a", "file": "/etc/hostname"}, "No attached text"),
        ({}, "text"),
    ],
)
async def test_a_bad_call_says_what_is_wrong(arguments, cause):
    search, _ = tools_for(LOG)
    with pytest.raises(ToolError, match=cause):
        await search(arguments)


def investigator(request):
    """A model that searches the log, and answers with what it finds."""
    if request.results:
        return f"Found: {request.results[-1]}"
    if "search_attachment" in request.tools:
        return Answer([Call("search_attachment", {"file": "app.log", "text": "error"})])
    return "It looks fine."


async def seated(seat, fake, model="lab/tiny", window=8000):
    fake.answer = investigator
    agents = [{"name": name, "model": model, "context_tokens": window} for name in ("Ann", "Bob")]
    return await seat(model, agents=[{key: value for key, value in a.items() if value} for a in agents])


@pytest.mark.parametrize("model", MODELS.values())
async def test_the_model_gets_the_start_the_end_and_tools_as_the_preview_shows(seat, fake, model):
    table = await seated(seat, fake, model)
    table.me.post("What failed?", files=[from_text(LOG, "app.log")])
    preview = await table.room.next_request(table.id("Ann"))
    reply = await table.ask("Ann")
    assert reply.text == "Found: 2500: ERROR the disk Größe-7 is full"
    assert table.reader.result().complete

    sent = fake.requests[0].messages[-1][1]
    assert LINES[0] in sent and LINES[-1] in sent and "ERROR" not in sent
    assert sent == preview.request.messages[-1].content
    assert fake.requests[0].tools == [tool.name for tool in preview.request.tools]
    assert table.room.past_request(reply.id).exact


async def test_a_text_that_fits_is_sent_whole_and_only_the_large_one_is_cut(seat, fake):
    table = await seated(seat, fake)
    notes = "\n".join(f"note {number}" for number in range(600))
    table.me.post("Read", files=[from_text(notes, "notes.txt")])
    await table.ask("Ann")
    assert fake.requests[-1].tools == []
    table.me.post("And this", files=[from_text(LOG, "app.log")])
    assert (await table.ask("Ann")).text.startswith("Found: 2500")
    assert notes in fake.requests[-1].messages[0][1]
    assert "It looks fine." in str(fake.requests[-1].messages)  # the log has not pushed out the talk


async def test_an_unknown_window_is_learnt_from_the_refusal(seat, fake):
    fake.windows["tiny"] = 3000
    table = await seated(seat, fake, window=None)
    table.me.post("What failed?", files=[from_text(LOG, "app.log")])
    assert (await table.ask("Ann")).text.startswith("Found: 2500")


async def test_the_tools_reach_only_what_the_agent_hears(seat, fake):
    table = await seated(seat, fake)
    table.me.post("What failed?", files=[from_text(LOG, "app.log")])
    secret = from_text(LOG.replace("Größe-7", "heron"), "app.log")
    table.me.post("Only for you", audience=[table.id("Bob")], files=[secret])
    assert "Größe-7" in (await table.ask("Ann")).text
    fake.say(Answer([Call("read_attachment", {"file": secret.attachment.digest[:8], "line": 2500})]))
    assert "No attached text" in (await table.ask("Ann")).text
    assert "heron" in (await table.ask("Bob")).text


async def test_a_model_that_refuses_tools_is_told_what_it_lacks_and_so_is_the_user(seat, fake):
    table = await seated(seat, fake)
    fake.answer = lambda request: Fail(400, "tiny does not support tools") if request.tools else "It is fine."
    table.me.post("What failed?", files=[from_text(LOG, "app.log")])
    reply = await table.ask("Ann")
    assert "You cannot see the rest" in fake.requests[-1].messages[-1][1]
    assert unseen_labels(reply.generation) == ["large files cut"]
    result = table.reader.result()
    assert (result.output, result.complete) == ("It is fine.", False)
    assert "only the start and end" in result.problems[0]


async def test_a_reply_that_did_not_use_the_tools_is_marked(seat, fake):
    table = await seated(seat, fake)
    fake.say("It is fine.")
    table.me.post("What failed?", files=[from_text(LOG, "app.log")])
    assert unseen_labels((await table.ask("Ann")).generation) == ["large files cut"]
    assert unseen_labels((await table.ask("Bob")).generation) == []


async def test_a_pdf_that_is_too_large_goes_as_text(seat, fake):
    table = await seated(seat, fake, MODELS["openai"])
    table.me.post("Read", files=[from_bytes(pdf(*LINES[:20]), "a.pdf")])
    assert (await table.ask("Ann")).generation.unseen == ("pdf",)
    assert LINES[10] in fake.requests[-1].messages[-1][1]
