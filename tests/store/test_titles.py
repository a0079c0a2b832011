import pytest

from chatlab_tui.app.lab import Lab
from chatlab_tui.text import preview
from tests.support.openings import archive


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("A **scripted** answer", "A scripted answer"),
        ("# Plan\n\n***Both***, _one_ and ~~none~~", "Plan Both, one and none"),
        ("**Use `a*b*` or *this* one**", "Use a*b* or this one"),
        ("```python\nx = 1\n```", "x = 1"),
        ("这是**重点**内容", "这是重点内容"),
        ("*" + "word " * 100 + "end*", "word " * 11 + "word…"),
        *(
            (same, same)
            for same in ("2 * 3 * 4", "a*b*c", "snake_case_name", "__init__", "*.py or *.md", "***")
        ),
    ],
)
def test_a_preview_drops_markdown_marks_and_nothing_else(text, shown):
    assert preview(text, 60) == shown


@pytest.mark.parametrize("kind", ["openai", "sharegpt"])
def test_an_automatic_title_has_no_marks_and_is_never_a_cue(chatlab, tmp_path, kind):
    library, file = Lab().library, tmp_path / "out.jsonl"
    stored = library.create(archive(["Ann"], [("Ann", "A **scripted** answer")]))
    file.write_text(chatlab("export", stored.id, "--format", kind)[1])
    assert "(Begin the conversation.)" in file.read_text()
    assert not chatlab("import", file)[0]
    assert [summary.title for summary in library.listing()] == ["A scripted answer"] * 2
