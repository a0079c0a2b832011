"""The tool `files` stays inside its folder."""

import os

import pytest

from chatlab_tui.config.api_keys import keep_secret
from chatlab_tui.core.errors import ToolError
from chatlab_tui.tools.folder import MAX_MATCHES, folder_tools
from tests.support.media import pdf


@pytest.fixture
def call(project, tmp_path):
    (tmp_path / "outside.txt").write_text("secret")
    (project / ".gitignore").write_text("build/\n*.log\n")
    for name in (".env", "run.log", "build/out.txt", ".git/config"):
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text("secret")
    links = {"out": tmp_path / "outside.txt", "up": tmp_path, "env": ".env", "log": "run.log", "loop": "loop"}
    for name, target in (links | {"same.py": "cache.py"}).items():
        (project / name).symlink_to(target)
    os.mkfifo(project / "pipe")
    tools = {tool.spec.name: tool.run for tool in folder_tools(str(project))}
    return lambda name, **arguments: tools[name](arguments)


@pytest.mark.parametrize(
    "name",
    "../outside.txt {tmp}/outside.txt out up/outside.txt .env env run.log log build/out.txt .git/config pipe "  # noqa: SIM905
    "loop a\0b up .. missing".split(),
)
async def test_what_cannot_be_reached(call, name, tmp_path):
    for tool, more in (("read_file", {}), ("list_files", {}), ("search_files", {"text": "secret"})):
        with pytest.raises(ToolError):
            await call(tool, path=name.format(tmp=tmp_path), **more)


async def test_listing_and_searching_pass_over_the_same(call):
    assert await call("list_files") == "cache.py  36 bytes\nsame.py  36 bytes"
    assert await call("search_files", text="secret") == "Nothing matches."


async def test_chatlabs_own_files_and_keys_in_use_are_not_given(call, project, monkeypatch):
    monkeypatch.setenv("CHATLAB_CONFIG", str(project / "config.toml"))
    monkeypatch.setenv("CHATLAB_DB", str(project / "talk"))
    keep_secret("secret-in-use")
    for name in ("config.toml", "keys.toml", "talk", "talk-wal", "talk.py"):
        (project / name).write_text("key = secret-in-use")
    assert await call("search_files", text="key =") == "talk.py:1: key = [key]"


async def test_a_long_file_is_read_in_parts(call, project):
    (project / "long.txt").write_text("".join(f"line {n}\n" for n in range(1, 5001)))
    *shown, hint = (await call("read_file", path="long.txt")).split("\n")
    assert hint == f"[It has 5000 lines. To go on, read from line {len(shown) + 1}.]"
    assert await call("read_file", path="long.txt", line="5000") == "5000  line 5000"
    assert len((await call("search_files", text="LINE")).split("\n")) == MAX_MATCHES + 1


async def test_a_pdf_gives_its_text_and_a_binary_file_an_error(call, project):
    (project / "a.pdf").write_bytes(pdf("Tides"))
    (project / "a.bin").write_bytes(b"\0\1")
    assert "Tides" in await call("read_file", path="a.pdf")
    with pytest.raises(ToolError, match="binary"):
        await call("read_file", path="a.bin")
