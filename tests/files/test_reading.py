"""What a file or a name becomes, and why it is refused."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from chatlab_tui.files import documents, finding, reading
from chatlab_tui.files.finding import find
from chatlab_tui.files.pictures import fitted
from chatlab_tui.files.readers.pdf import MAX_PAGES
from chatlab_tui.files.reading import from_bytes
from tests.support.media import pdf, picture
from tests.support.openings import complaint


def plant(**files):
    for name, content in files.items():
        (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def names(name, within=None):
    return [file.attachment.name for file in find(name, within).files]


def test_a_bom_and_windows_line_ends_give_the_same_file():
    assert from_bytes(b"\xef\xbb\xbfa\r\nb\r\n", "x") == from_bytes(b"a\nb\n", "x")


@pytest.mark.parametrize(
    ("data", "facts"),
    [
        (b"one\ntwo\n", "2 lines"),
        (b"BM is how this text starts", "1 line"),
        (b"diff --git a/x b/x\n-a\n+b", "diff, 3 lines"),
        (picture((40, 30), "JPEG"), "40×30"),
        (picture((40, 30), "BMP"), "40×30"),
        (pdf("a", "b"), "2 pages"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_kind_is_told_from_the_content(data, facts):
    assert from_bytes(data, "misleading.png").attachment.facts.startswith(facts)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b" \n", "empty"),
        (b"\x7fELF\0\0", "binary"),
        (bytes(range(128, 256)), "not UTF-8 or UTF-16"),
        (picture(noise=True)[:900], "damaged"),
        (picture((400, 300), "JPEG", noise=True)[:9000], "damaged"),
        (pdf("a")[:200], "damaged"),
        (pdf(*"a" * (MAX_PAGES + 1)), "1,001 pages"),
        (b"%PDF-" + bytes(reading.MAX_MEDIA_BYTES), "limit of 40 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_file_and_the_cause(data, cause):
    plant(thing=data)
    assert (said := complaint(find, "thing")).startswith("thing: ") and cause in said


def test_a_text_past_the_limit_is_refused_without_reading_it_all():
    class Endless:
        def read(self, size):
            return b"a" * size

    assert "limit of 128 MB" in complaint(reading.read_stream, Endless(), "yes")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
def test_text_with_any_byte_order_mark_is_the_same_file(encoding):
    text = "Größe 😀\n" * 200_000  # so that a character and a line end each fall across two blocks
    saved = ("\ufeff" + text.replace("\n", "\r\n")).encode(encoding)
    assert from_bytes(saved, "x") == from_bytes(text.encode(), "x")


@pytest.mark.parametrize(
    ("data", "text", "facts"),
    [
        (b"ok\ncaf\xe9 open", "ok\ncaf\ufffd open", "2 lines, 1 byte replaced"),
        (b"\xef\xbf\xbd cut \xe2\x82", "\ufffd cut \ufffd", "1 line, 2 bytes replaced"),
        ("ab".encode("utf-16")[:-1], "a\ufffd", "1 line, 1 byte replaced"),
        (b"a" * 9000 + b"\0\0b", "a" * 9000 + "␀␀b", "1 line"),
    ],
    ids=range(4),
)
def test_bytes_that_are_not_text_are_replaced_and_counted(data, text, facts):
    file = from_bytes(data, "x.log")
    assert (file.contents[0].data.decode(), file.attachment.facts) == (text, facts)


@pytest.mark.slow
def test_a_picture_of_too_many_pixels_is_refused_before_it_is_decoded():
    Image.new("1", (13_000, 13_000)).save("huge.png")
    assert "150 megapixels" in complaint(find, "huge.png")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("gone.txt", "No such file"), ("/dev/zero", "not a file"), ("*.rs", "no file matches"), (".", "empty")],
)
def test_names_that_give_nothing(name, cause, tmp_path, monkeypatch):
    (tmp_path / "bare").mkdir()
    monkeypatch.chdir("bare")
    assert cause in complaint(find, name)


@pytest.mark.parametrize("own_list", ["home/git/ignore", "named"])
def test_the_users_own_ignores_and_a_worktrees_count(monkeypatch, tmp_path, own_list):
    settings = "[user]\nname = A\nemail = a@example.com\n"
    settings += f"[core]\nexcludesFile = {tmp_path / own_list}" * (own_list == "named")
    plant(gitconfig=settings, **{own_list: "secret.*"})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home"))
    for step in ("init repo", "-C repo commit --allow-empty -m first", "-C repo worktree add ../tree"):
        subprocess.run(["git", *step.split()], check=True, capture_output=True)
    plant(**{f"tree/{name}": "x" for name in ("a.py", "secret.txt", "mine.txt")})
    plant(**{"repo/.git/info/exclude": "mine.txt"})
    assert [file.attachment.name for file in find("tree").files] == ["tree/a.py"]


def test_a_folder_is_read_as_git_sees_it():
    plant(**{"repo/.git/info/exclude": "mine.txt", "repo/.gitignore": "*.log\nbuild/\n/top.txt\n[\n!\n"})
    plant(
        **{
            f"repo/src/{name}": "x"
            for name in (
                "a.py",
                "a.log",
                "keep.log",
                "top.txt",
                "mine.txt",
                ".env",
                "build/b.py",
                "deep/c.py",
            )
        }
    )
    plant(**{"repo/src/.gitignore": "!keep.log\r\n", "repo/src/a.bin": b"\0", "secret": "x"})
    Path("repo/src/link").symlink_to(Path("secret").absolute())
    Path("repo/src/loop").symlink_to(Path("repo").absolute())
    os.mkfifo("repo/src/pipe")
    assert names("repo/src") == [f"repo/src/{name}" for name in ("a.py", "deep/c.py", "keep.log", "top.txt")]
    assert (
        "4 files" in (summary := find("repo/src").summary)
        and "Skipped 1 file, such as repo/src/a.bin" in summary
    )
    assert names("repo/**/*.py") == ["repo/src/a.py", "repo/src/deep/c.py"]
    assert names("repo/src/*.log") == ["repo/src/a.log", "repo/src/keep.log"]
    assert names("repo/*/d*/?.py") == ["repo/src/deep/c.py"]
    assert names("repo/src/.env") == ["repo/src/.env"]


def test_a_name_with_brackets_is_that_file():
    plant(**{"[id].tsx": "x", "i.tsx": "y"})
    assert names("[id].tsx") == ["[id].tsx"]


def test_models_are_not_told_the_folders_above(tmp_path, monkeypatch):
    plant(**{"here/a.py": "x", "there/docs/b.md": "y"})
    monkeypatch.chdir("here")
    given = (tmp_path / "here/a.py", tmp_path / "there/docs/b.md", "../there/docs")
    assert [names(str(name)) for name in given] == [["a.py"], ["b.md"], ["docs/b.md"]]


def test_too_large_a_folder_is_refused():
    plant(**{f"many/{n}.txt": "x" for n in range(finding.MAX_FILES + 1)})
    assert "more than a message can hold" in complaint(find, "many")


@pytest.mark.parametrize(
    "name",
    [
        "../secret",
        "link",
        "out/secret",
        "out",
        "out/*",
        "../*",
        ".env",
        ".*",
        "dot",
        "sub/../../secret",
        "~/x",
        "ABSOLUTE",
        "pipe",
    ],
)
def test_a_scenario_reads_nothing_outside_its_folder(name, tmp_path):
    plant(**{"secret": "x", "play/.env": "x", "play/sub/fine.md": "x"})
    for link, target in (("link", "../secret"), ("out", ".."), ("dot", ".env")):
        Path("play", link).symlink_to(target)
    os.mkfifo("play/pipe")
    name = name.replace("ABSOLUTE", str(tmp_path / "secret"))
    assert ("not a file" if name == "pipe" else "only files in its own folder") in complaint(
        find, name, Path("play")
    )
    assert names(".", Path("play")) == names("**/*", Path("play")) == ["sub/fine.md"]


def test_a_photograph_is_sent_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    data = picture((40, 30), "JPEG", exif=exif)
    assert from_bytes(data, "a.jpg").attachment.format == "other"
    assert Image.open(io.BytesIO(fitted(data, 100, 10**6)[0])).size == (30, 40)


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [("MAX_SECONDS", 1e-6, "could not be read in"), ("MAX_MEMORY_BYTES", 1_000_000, "crashed its reader")],
)
def test_a_pdf_is_read_under_limits(monkeypatch, capfd, limit, value, cause):
    if limit == "MAX_MEMORY_BYTES" and sys.platform != "linux":
        pytest.skip("Only Linux limits a process's memory.")
    monkeypatch.setattr(documents, limit, value)
    assert cause in complaint(from_bytes, pdf("a") + b" " * 20_000_000, "a.pdf")
    assert capfd.readouterr().err == ""


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "rules",
    [
        "[[:alpha:]].txt",
        "[![:digit:]]*\n![[:upper:]]*",
        "[[]x]\n[a&&b].txt\n[z-a]\n[a--b]\n[\n\\",
        "*\n!*/\n!*.py",
        "sub/\n!sub/a.txt",
        "sub/*\n!sub/deep",
        "sub/**\n!sub/a.txt",
        "/a.txt  \n**/deep/*.py\n\\#x\n\\!x\n{a,1}.txt\nend\\ ",
        "sub/**/b.py\ndeep/\n#x\ncaf\udce9.txt",
    ],
    ids=ascii,
)
def test_git_itself_ignores_the_same_files(rules):
    planted = ["a.txt", "1.txt", "B.txt", "[x]", "#x", "!x", "end ", "sub/a.txt", "sub/b.py", "sub/deep/b.py"]
    plant(**{f"repo/{name}": "x" for name in [*planted, "sub/deep/c.txt", "Z.py", "caf\udce9.txt"]})
    plant(**{"repo/.gitignore": os.fsencode(rules)})
    subprocess.run(["git", "init", "-q", "repo"], check=True)
    command = ["git", "-C", "repo", "ls-files", "-z", "--others", "--exclude-standard"]
    listed = subprocess.check_output(command).decode(errors="backslashreplace").split("\0")
    expected = {f"repo/{name.strip()}" for name in listed if name not in ("", ".gitignore")}
    assert set(names("repo")) == expected
    below = {name for name in expected if name.startswith("repo/sub/")}
    if rules.startswith("*\n"):  # a list of what to keep holds in a folder that is named, too
        assert set(names("repo/sub")) == below


@pytest.mark.parametrize("name", [".", "*", "**/*"])
def test_chatlabs_own_files_are_skipped(name):
    own = ("config.toml", "keys.toml", "keys.toml~", "chatlab.db", "chatlab.db-wal")
    plant(**dict.fromkeys([*own, "a.txt"], "x"))
    Path("link").symlink_to("keys.toml")
    assert names(name) == names(name, Path()) == ["a.txt"]
    assert "Skipped 6 files" in find(name).summary


def test_by_name_the_user_can_attach_the_config_and_nobody_the_keys():
    plant(**{"config.toml": "x", "keys.toml": "x"})
    assert names("config.toml") == ["config.toml"]
    assert "never attached" in complaint(find, "keys.toml")
    assert "cannot read chatlab's" in complaint(find, "config.toml", Path())
    assert "cannot read chatlab's" in complaint(finding.path_within, "keys.toml", Path())


def test_a_scenario_gets_nothing_that_git_ignores():
    plant(**{"play/.gitignore": "creds.json\nprivate/", "play/private/b.json": "x", "play/creds.json": "x"})
    plant(**{"play/a.json": "x", ".gitignore": "play/"})
    Path("play/link.json").symlink_to("creds.json")
    for name in ("*.json", "**/*.json", "."):
        assert names(name, Path("play")) == ["a.json"]
    for name in ("creds.json", "link.json", "private", "private/*", "private/b.json"):
        assert "what git ignores" in complaint(find, name, Path("play"))
    for name in ("creds.jso[n]", "*/b.json"):
        assert "no file matches" in complaint(find, name, Path("play"))
