"""Files that are read a stretch at a time. The stretch is made tiny, so that small files show its edges."""

import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chatlab_tui.config.config import Config
from chatlab_tui.config.toml_files import read_toml
from chatlab_tui.core.errors import InputError
from chatlab_tui.formats.export import exported
from chatlab_tui.formats.importing import detect
from chatlab_tui.formats.importing.containers import json_reader, spool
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
    monkeypatch.setattr(json_reader, "STRETCH", 40)
    monkeypatch.setattr(spool, "HELD", 700)


@given(st.lists(VALUES, max_size=3), st.sampled_from([None, 1]), st.booleans())
def test_any_json_is_read_as_it_was_written(tiny, tmp_path, values, indent, ascii_only):
    text = "\n".join(json.dumps(value, indent=indent, ensure_ascii=ascii_only) for value in values)
    (path := tmp_path / "values").write_text(text, "utf-8-sig")
    with path.open("rb") as file:
        assert [node.whole() for node in json_reader.values_in(file)] == values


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


def test_memory_does_not_grow_with_the_conversation(library, tmp_path):
    (path := tmp_path / "big").write_text(
        json.dumps({"messages": [{"role": "user", "content": "word " * 4000}] * 1500})
    )
    assert peak_of(lambda: library.create_all(ImportFile(path, Config()))) < path.stat().st_size / 2
    assert peak_of(lambda: library.delete(library.open())) < path.stat().st_size / 2


@pytest.mark.parametrize("item", ["[]", "[[],[],[],[],[],[]]", "0", "{}"])
@pytest.mark.parametrize("frame", ["[%s]", '{"other": [%s], "messages": 1}'])
def test_a_file_of_crumbs_is_refused_in_little_memory(load, item, frame, monkeypatch):
    monkeypatch.setattr(json_reader, "_CRUMBS", 5000)
    monkeypatch.setattr(detect, "_MAX_BARREN", 5000)
    data = (frame % ",".join([item] * (3_000_000 // (len(item) + 1)))).encode()
    assert peak_of(lambda: complaint(load, data)) < 40e6


@pytest.mark.parametrize("line", ["%s = 1", "[%s]", "x = { y = 1, %s = 2 }"])
@pytest.mark.parametrize("part", ["a", '"a b" '])
def test_a_key_of_endless_dots_is_refused(tmp_path, line, part):
    (path := tmp_path / "s.toml").write_text("\n" + line % ".".join([part] * 20_000))
    assert "line 2 has a key of more than 100" in complaint(read_toml, path)
