"""The tool `files` stays inside its folder."""

import os

import pytest

from chatlab_tui.config.secrets import keep_secret
from chatlab_tui.core.errors import ToolError
from chatlab_tui.tools import folder_search
from chatlab_tui.tools.folder import folder_tools
from chatlab_tui.tools.folder_search import MAX_MATCHES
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


@pytest.mark.parametrize(
    ("before", "line"),
    [("hay\n" * 1_250_000, 1_250_001), ("h" * (2_000_000 - 3), 1)],
    ids=["lines", "one line"],
)
async def test_a_large_file_is_searched_to_its_end(call, project, before, line):
    (project / "big.txt").write_text(f"{before}Needle" + "h" * 2_100_000)
    found = await call("search_files", text="needle")
    assert found.startswith(f"big.txt:{line}: ") and "Needle" in found and "\n" not in found


async def test_what_is_not_searched_is_named(call, project, monkeypatch):
    monkeypatch.setattr(folder_search, "MAX_BYTES", 1000)
    (project / "a.pdf").write_bytes(pdf("Needle"))
    (project / "b.txt").write_bytes(b"\0Needle")
    (project / "c.txt").write_text("Needle" * 200)
    assert await call("search_files", text="needle") == (
        "Nothing matches in the files that were searched.\n[Not searched: a.pdf (a PDF, which read_file can "
        "read), b.txt (not text), c.txt (one search reads 1 kB at most).]"
    )


async def test_a_search_gives_no_part_of_a_key(call, project):
    keep_secret("sk-0123456789")
    (project / "a.txt").write_text("Needle" + "." * 145 + "sk-0123456789")
    assert (await call("search_files", text="needle")).endswith(".[key]")
    assert await call("search_files", text="sk-01") == "Nothing matches."


@pytest.mark.parametrize("rule", ["project/", "/project", "project/*", "project/**", "*"])
async def test_a_folder_that_its_repository_ignores_is_open_once_it_is_named(call, project, tmp_path, rule):
    (project / ".git").rename(tmp_path / ".git")
    (tmp_path / ".gitignore").write_text(f"{rule}\n*.pem\n")
    (project / "deep").mkdir()
    for name in ("deep/a.txt", "deep/b.pem"):
        (project / name).write_text("secret")
    assert await call("search_files", text="secret") == "deep/a.txt:1: secret"


async def test_a_name_that_is_not_utf8_is_listed_and_read(call, project):
    (project / os.fsdecode(b"caf\xe9.txt")).write_text("Menu")
    assert r"caf\xe9.txt  4 bytes" in await call("list_files")
    assert await call("read_file", path=r"caf\xe9.txt") == "1  Menu"


async def test_credentials_are_kept_back_even_if_git_does_not_ignore_them(call, project):
    (project / "server.pem").write_text("hunter2")
    (project / "deploy").write_text("-----BEGIN OPENSSH PRIVATE KEY-----\nhunter2" + "A" * 60)
    (project / "settings.py").write_text(f'TOKEN = "ghp_hunter2{"a" * 30}"')
    for name in ("server.pem", "deploy"):
        with pytest.raises(ToolError):
            await call("read_file", path=name)
    assert await call("read_file", path="settings.py") == '1  TOKEN = "[key]"'
    assert (await call("search_files", text="hunter2")).startswith("Nothing matches")
