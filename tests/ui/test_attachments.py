from pathlib import Path

import pytest

from chatlab_tui.ui.screens.viewer import Viewer
from tests.support.media import pdf, picture
from tests.support.scripted import Scripted
from tests.support.ui import window

pytestmark = pytest.mark.slow

LONG = "".join(f"line {number}\n" for number in range(60))


@pytest.fixture(autouse=True)
def files(isolated):
    Path("src").mkdir()
    Path("src/cache.py").write_text("def get():\n    return 1\n")
    Path("src/my notes.md").write_text("Ney charged.")
    Path("shot.png").write_bytes(picture())
    Path("spec.pdf").write_bytes(pdf("Zeppelin orders"))
    Path("tool.bin").write_bytes(b"\0\1")


def names(attachments):
    return [attachment.name for attachment in attachments]


def drafted(w):
    return names(file.attachment for file in w.chat.conversation.drafts.files)


async def test_attach_send_view_save_remove_and_undo():
    async with window(models=Scripted()) as w:
        await w.say("/attach src/cache.py shot.png *.pdf")
        await w.shows("▸ cache.py  2 lines", "+ 2 more", "tokens")
        await w.say("Review")
        await w.settled()
        assert "return 1" in str(w.sent) and drafted(w) == []
        await w.shows("▸ shot.png  40×30", "pictures not seen · PDFs as text")
        await w.press("tab", "up", "o", "enter")
        await w.on_screen(Viewer)
        await w.shows("2      return 1")
        await w.press("right")
        await w.shows("▀" * 40)
        await w.press("right")
        await w.shows("Zeppelin orders")
        await w.press("s")
        await w.shows("Save as")
        await w.press("ctrl+u")
        await w.say("copy.pdf")
        assert Path("copy.pdf").read_bytes() == Path("spec.pdf").read_bytes()
        await w.press("o", "enter")
        await w.on_screen(Viewer)
        await w.press("d")
        await w.shows("Removed src/cache.py")
        assert names(w.reader.message(1).attachments) == ["shot.png", "spec.pdf"]
        await w.press("u", "enter")
        assert len(w.reader.message(1).attachments) == 3


@pytest.mark.parametrize(
    ("text", "attached"),
    [
        ("See @src/cache.py, and (@shot.png).", ["src/cache.py", "shot.png"]),
        ('@Bob read @"src/my notes.md"', ["src/my notes.md"]),
        (r"@src/my\ notes.md and @src/*.py", ["src/my notes.md", "src/cache.py"]),
        ("@property and @pytest.fixture, `@shot.png`, me@shot.png\n```\n@spec.pdf\n```", []),
    ],
)
async def test_what_an_at_sign_attaches(text, attached):
    async with window(models=Scripted()) as w:
        await w.say(text)
        post = w.reader.message(1)
        assert (post.text, names(post.attachments)) == (text, attached)


async def test_a_file_named_like_an_agent_does_not_call_that_agent():
    Path("bob.md").write_text("Notes")
    async with window(models=Scripted()) as w:
        await w.say("Read @bob.md")
        await w.settled()
        assert [name for name, _ in w.lines] == ["User", "Ann"] and "Notes" in str(w.sent)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("See @src/gone.py", "src/gone.py: there is no such file"),
        ("@shot.png @tool.bin", "tool.bin: this is binary"),
        ("/attach shot.png gone", "gone: No such"),
    ],
)
async def test_a_bad_file_keeps_the_draft_and_sends_nothing(text, cause):
    async with window(models=Scripted()) as w:
        await w.say(text)
        await w.shows(cause)
        assert (w.draft, w.lines, drafted(w)) == (text, [], [])


async def test_a_folders_size_is_shown_before_it_is_sent():
    async with window(models=Scripted()) as w:
        await w.say("Review @src please")
        await w.shows("src: 2 files, 36 bytes", "Send it again")
        assert w.lines == []
        await w.press("enter")
        assert names(w.reader.message(1).attachments) == ["src/cache.py", "src/my notes.md"]


async def test_paths_are_completed():
    async with window(models=Scripted()) as w:
        await w.press(*"See @sr", "tab", "m", "tab")
        assert w.draft == "See @src/my\\ notes.md "
        await w.press("ctrl+u", *"/attach sho", "tab", *"spe", "tab", "enter")
        assert drafted(w) == ["shot.png", "spec.pdf"]
        await w.press("backspace")
        assert drafted(w) == ["shot.png"]


@pytest.mark.parametrize("form", ["'{}' ", "{}", "file://{}"])
async def test_a_dropped_path_is_attached(form, tmp_path):
    path = str(tmp_path / "src/my notes.md").replace(" ", {"{}": "\\ ", "file://{}": "%20"}.get(form, " "))
    async with window(models=Scripted()) as w:
        await w.paste(form.format(path))
        assert (drafted(w), w.draft) == (["src/my notes.md"], "")


async def test_a_long_paste_folds_and_pasting_again_unfolds_it():
    async with window(models=Scripted()) as w:
        await w.paste(LONG)
        await w.shows("▸ pasted text  60 lines")
        await w.paste(LONG)
        assert (drafted(w), w.draft) == ([], LONG)


async def test_a_long_prompt_after_a_command_stays_text_and_a_whisper_takes_the_files():
    async with window(models=Scripted()) as w:
        await w.paste("/system ")
        await w.say(LONG)
        assert w.chat.agent().system == LONG.strip()
        await w.paste("/whisper Bob ")
        await w.say(LONG)
        post = w.reader.message(1)
        assert post.audience and names(post.attachments) == ["pasted text"]


async def test_the_drafts_files_come_back_with_it():
    async with window(models=Scripted()) as w:
        await w.say("/attach src/cache.py")
        stored = w.reader.id
    Path("src/cache.py").unlink()
    async with window(stored, models=Scripted()) as w:
        await w.shows("▸ src/cache.py")
        await w.press("enter")
        await w.settled()
        assert "return 1" in str(w.sent)


async def test_two_files_of_one_name_are_both_kept_and_one_file_is_brought_up_to_date(tmp_path, monkeypatch):
    for folder in ("x", "y"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "config.py").write_text(folder)
    monkeypatch.chdir("src")
    async with window(models=Scripted()) as w:
        await w.say("/attach ../x/config.py")
        await w.say("/attach ../y/config.py")
        await w.shows("config (2).py")
        (tmp_path / "y/config.py").write_text("y\nand more")
        await w.say("/attach ../y/config.py")
        await w.shows("config (2).py  2 lines")
        assert drafted(w) == ["config.py", "config (2).py"]
