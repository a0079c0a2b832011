import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chatlab_tui.core.history.conversation import Conversation
from chatlab_tui.core.history.editing import Editor
from tests.support.openings import archive

TEXTS = [
    "I write C++ daily.",
    "Plan C is c + + nonsense",
    'She said "no" OR nothing',
    "a-b testing?!",
    "床前明月光，疑是地上霜。",
    "Ask Blücher about the Straße",
    "हिन्दी बोलो 👍",
    "100% of snake_case ።",
]


def stored(library, *texts, experiment=""):
    return library.create(archive(messages=[("Ann", text) for text in texts]), experiment)


@pytest.mark.parametrize(
    ("query", "found"),
    [
        *(("c++", [0]), ("DAILY writ", [0]), ('"', [2]), ('"no"', [2]), ("OR", [2]), ("a-b", [3])),
        *(("?!", [3]), ("+", [1, 0]), ("明月", [4]), ("月明", []), ("霜。", [4]), ("blucher", [5])),
        *(("BLÜCHER", [5]), ("strasse", [5]), ("हिन्दी", [6]), ("👍", [6]), ("%", [7]), ("snake_ca", [7])),
        *(("።", [7]), ("*", []), ("text:plan", []), ("NEAR(a b)", []), ("\0", []), ("\udc80", []), (" ", [])),
    ],
    ids=ascii,
)
def test_a_query_is_just_text(library, query, found):
    stored(library, *TEXTS)
    assert [hit.message - 1 for hit in library.search(query)] == found


@pytest.mark.slow
@settings(max_examples=150)
@given(word=st.text(st.characters(codec="utf-8", exclude_categories=["Z", "C", "M"]), min_size=1, max_size=6))
def test_any_word_that_was_written_is_found(library, word):
    store = stored(library, f"before {word} after")
    assert [hit.conversation for hit in library.search(f"{word} after", 1)] == [store.id]


def test_a_snippet_shows_the_place(library):
    stored(library, "Straße ﬁn éé " * 50 + "ask\nBlücher \x1b now " + "x " * 200)
    (hit,) = library.search("blucher")
    assert [hit.snippet[start:end] for start, end in hit.marks] == ["Blücher"]
    assert "ask Blücher ␛ now" in hit.snippet and len(hit.snippet) <= 120 and hit.speaker == "Ann"


def test_the_index_follows_edits_deletions_and_branches(library):
    me = Editor(Conversation(stored(library, "heron", "walnut", "anvil")), "User")
    me.edit(1, "egret")
    me.delete(2)
    me.branch(1)
    assert library.search("heron") == library.search("walnut") == []
    assert [hit.on_path for word in ("egret", "anvil") for hit in library.search(word)] == [True, False]


def test_experiments_and_near_misses_do_not_crowd_out_a_hit(library):
    mine = stored(library, "C++", *["c + +"] * 200)
    stored(library, *["C++"] * 200, experiment="sweep")
    assert [hit.conversation for hit in library.search("C++", 5)] == [mine.id]
    assert len(library.search("C++", 5, experiments=True)) == 5


@pytest.mark.parametrize("how", ["delete", "purge"])
def test_erased_text_is_in_no_file(library, tmp_path, how):
    def traces():
        data = b"".join(path.read_bytes() for path in tmp_path.glob("chatlab.db*") if path.is_file())
        return [secret for secret in (b"qzxfirstsecret", b"wvksecondsecret") if secret[3:] in data]

    stored(library, *(f"bystander {n}" for n in range(300)))
    store = stored(library, "qzxfirstsecret " * 2000)
    me = Editor(Conversation(store), "User")
    me.edit(1, "wvksecondsecret")
    me.post("bystander too")
    assert len(traces()) == 2
    assert library.delete(store) if how == "delete" else me.purge(1)
    assert traces() == []
    assert len(library.search("bystander", 1000)) == 300 + (how == "purge")
