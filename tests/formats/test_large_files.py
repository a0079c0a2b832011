"""Files that are read a block at a time. The block is made tiny, so that small files show its edges."""

import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatlab_tui.config.config import Config
from chatlab_tui.config.toml_files import read_toml
from chatlab_tui.core.errors import InputError
from chatlab_tui.formats.export import exported
from chatlab_tui.formats.importing import detect, records
from chatlab_tui.formats.importing.containers import json_events, json_reader, spool
from chatlab_tui.formats.importing.detect import ImportFile
from tests.support.openings import archive, complaint

TEXT = st.text(st.characters(exclude_categories=["Cs"]), max_size=60)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(TEXT, inner, max_size=5),
)
TURNS = [{"role": ("user", "assistant")[n % 2], "content": f"Turn {n}: 李白 🌅"} for n in range(40)]


@pytest.fixture
def tiny(monkeypatch):
    monkeypatch.setattr(detect, "BLOCK", 7)
    monkeypatch.setattr(json_reader, "HELD", 40)
    monkeypatch.setattr(spool, "HELD", 700)


@pytest.mark.slow
@given(st.lists(VALUES, max_size=3), st.sampled_from([None, 1]), st.booleans())
def test_any_json_is_read_as_it_was_written(tiny, tmp_path, values, indent, ascii_only):
    text = "\n".join(json.dumps(value, indent=indent, ensure_ascii=ascii_only) for value in values)
    assert read_in_blocks(text.encode("utf-8-sig"), 7) == values


def read_in_blocks(data, size):
    blocks = [data[start : start + size] for start in range(0, len(data), size)]
    return [node.whole() for node in json_reader.values_in(lambda: blocks)]


@pytest.mark.parametrize("size", [1, 2, 5, 1000])
def test_what_python_and_chat_apps_write_beyond_json_is_read(size):
    texts = ['a "NaN", [NaN] \\', "\ufeff", "\\ud83d", "🌅"]
    cut_emoji = ["\ud83d", "a\ude00", "\ud83dé"]
    line = json.dumps([float("nan"), *texts, -float("inf"), 2**70, *cut_emoji]).replace("\\ufeff", "\ufeff")
    wanted = [None, *texts, None, 2**70, "�", "a�", "�é"]
    assert read_in_blocks(f"{line}\n".encode("utf-8-sig") * 2, size) == [wanted, wanted]


def test_an_integer_too_long_for_python_counts_as_missing():
    assert read_in_blocks(f'[-{"9" * 5000}, "{"9" * 5000}"]'.encode(), 100) == [[None, "9" * 5000]]


def test_a_syntax_error_far_into_a_file_names_its_line_and_column(tiny, load):
    start = json.dumps({"messages": TURNS}, ensure_ascii=False)[:-2]
    assert f"line 2: not valid JSON at column {len(start) + 2}: " in complaint(load, f"\n{start} {{}}]}}")


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (json_events, "MAX_TEXT", "a text here is longer"),
        (json_reader, "MAX_OBJECT", "this object is too large"),
    ],
)
def test_one_text_and_one_object_have_limits(tiny, load, monkeypatch, module, limit, message):
    monkeypatch.setattr(module, limit, 2000)
    large = {"role": "user", "content": "x" * 9000} | {f"field {n}": n for n in range(100)}
    assert f"line 2: {message}" in complaint(load, TURNS[0], large)


@pytest.mark.slow
@given(st.data())
def test_a_damaged_file_is_read_or_refused_in_words(tiny, load, data):
    text = json.dumps({"messages": TURNS[:4]}, indent=1).encode()
    at = data.draw(st.integers(0, len(text)))
    try:
        imported = load(
            text[:at]
            + data.draw(st.binary(max_size=2))
            + text[at + data.draw(st.sampled_from([0, 1, 999])) :]
        )
    except InputError as error:
        assert "line" in str(error) or "no conversation" in str(error)
    else:
        assert imported.conversations == 1


@pytest.mark.parametrize("form", ["json", "jsonl", "openai", "sharegpt"])
def test_a_long_conversation_comes_whole(tiny, load, library, form):
    original = archive(
        [{"name": "Ann", "view": "direct"}],
        [(("User", "Ann")[n % 2], turn["content"]) for n, turn in enumerate(TURNS)],
    )
    (stored,) = library.create_all(load(exported(original, "c", form, Config())).archives)
    assert [m.text for m in library.archive(library.open(stored)).path()] == [t["content"] for t in TURNS]
    assert library.open(stored).length() == 40


def test_an_error_far_into_a_file_names_its_line(tiny, load):
    text = json.dumps({"messages": [*TURNS, {"role": "wizard", "content": "Hm"}]}, indent=1)
    assert f"line {text[: text.index('wizard')].count(chr(10)) + 1}: " in complaint(load, text)


def peak_of(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_memory_does_not_grow_with_the_conversation(library, tmp_path):
    (path := tmp_path / "big").write_text(
        json.dumps({"messages": [{"role": "user", "content": "word " * 4000}] * 1500})
    )
    assert peak_of(lambda: library.create_all(ImportFile(path, Config()))) < path.stat().st_size / 2
    assert peak_of(lambda: library.delete(library.open())) < path.stat().st_size / 2


@pytest.mark.slow
@pytest.mark.parametrize("item", ["[]", "[[],[],[],[],[],[]]", "0", "{}"])
@pytest.mark.parametrize("frame", ["[%s]", '{"other": [%s], "messages": 1}'])
def test_a_file_of_crumbs_is_refused_in_little_memory(load, item, frame, monkeypatch):
    monkeypatch.setattr(detect, "BLOCK", 4096)
    monkeypatch.setattr(json_reader, "HELD", 100_000)
    monkeypatch.setattr(records, "MAX_EMPTY_RECORDS", 5000)
    data = (frame % ",".join([item] * (300_000 // (len(item) + 1)))).encode()
    assert peak_of(lambda: complaint(load, data)) < 3e6


@pytest.mark.parametrize("line", ["%s = 1", "[%s]", "x = { y = 1, %s = 2 }"])
@pytest.mark.parametrize("part", ["a", '"a b" '])
def test_a_key_of_endless_dots_is_refused(tmp_path, line, part):
    (path := tmp_path / "s.toml").write_text("\n" + line % ".".join([part] * 20_000))
    assert "line 2 has a key of more than 100" in complaint(read_toml, path)
