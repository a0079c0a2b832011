import json
from pathlib import Path

import pytest

from chatlab_tui.core.errors import InputError

ROWS = [{"question": 'Tea, or "café"?\nSay; which', "gold": "tea"}, {"question": "2 + 2?", "gold": 4}]
CELL = '"Tea, or ""café""?\nSay; which"'
SAVED = {
    "clean.csv": f"question,gold\n{CELL},tea\n2 + 2?,4\n",
    "excel.csv": f"\ufeffquestion,gold\n{CELL},tea\n2 + 2?,4\n".replace("\n", "\r\n"),
    "semicolons.csv": f"\ufeffquestion;gold\n{CELL};tea\n;\n2 + 2?;4\n;\n",
    "empty-rows.csv": f"\n,,\nquestion,gold,\n\n{CELL},tea,\n,,\n2 + 2?,4,\n\n",
    "spaces.csv": f"question , gold\n{CELL}, tea \n2 + 2? , 4",
    "tabs.tsv": f"question\tgold\n{CELL}\ttea\n2 + 2?\t4\n",
    "sep.csv": f"\ufeffsep=,\r\nquestion,gold\n{CELL},tea\n2 + 2?,4\n",
    "sep-bar.csv": f'"sep=|"\nquestion|gold\n{CELL}|tea\n2 + 2?|4\n',
    "utf-16.tsv": f"\ufeffquestion\tgold\r\n{CELL}\ttea\r\n2 + 2?\t4\r\n",
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS)),
    "array.json": json.dumps(ROWS, indent=2, ensure_ascii=False),
    "array.jsonl": json.dumps(ROWS),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_dataset_as_people_save_it_is_the_same_experiment(bench, name):
    bench.quiz(ROWS)
    clean = bench.grid().design
    Path(name).write_bytes(SAVED[name].encode("utf-16-le" if "utf-16" in name else "utf-8"))
    bench.quiz(name)
    design = bench.grid().design
    assert [row.values for row in design.rows] == ROWS
    assert (design.id, design.rows) == (clean.id, clean.rows)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", b'question,gold\n"Two\nlines",1\nWho, me?,2\n', "line 4 has 3 cells, but line 1 names 2"),
        ("a.csv", b"My questions\nquestion,gold\nWho?,1\n", "line 2 has 2 cells, but line 1 names 1"),
        ("a.csv", b'question,gold\nWho?,1\n"Why?,2\nHow?,3\n', "line 3: a quotation mark is not closed"),
        ("a.csv", b"question,gold\nWho?,1\ncaf\xe9?,2\n", "line 3 is not UTF-8"),
        ("a.csv", b"question,gold,gold\nWho?,1,2\n", 'line 1: two columns are called "gold"'),
        ("a.csv", b"question,gold\nWho?,1\nquestion,gold\n", "line 3 repeats the names"),
        ("a.csv", b"question,gold\nWho?,1\n\nWhy?,\n", 'line 4: "gold" is empty'),
        ("a.csv", b"question,gold\nWho?,1\n,2\n", "line 3 of a.csv"),
        ("a.csv", b"question;gold\nHow much?;1,234\n", 'line 2: the comma in "1,234"'),
        ("a.csv", b"Question,gold\nWho?,1\n", 'Did you mean "Question"?'),
        ("a.csv", b"sep=,\nquestion,gold\nWho, me?,2\n", "line 3 has 3 cells, but line 2 names 2"),
        ("a.csv", b"question,gold\n", "it has no rows"),
        ("a.xlsx", b"PK\x03\x04\xff", "Save the sheet as CSV"),
        ("a.jsonl", b'{"question": "Who?", "gold": 1}\n\n{"question": }\n', "line 3 is not valid JSON"),
        ("a.jsonl", b'{"question": "Who?", "gold": 1}\n{"question": "Why?"}\n', 'line 2 has no "gold"'),
        ("a.json", b'[\n{"question": "Who?", "gold": 1},\n]', "is not valid JSON"),
        ("a.json", b'{\n  "data": [{"question": "Who?"}]\n}', "an object of several lines"),
        ("a.jsonl", b'```json\n{"question": "Who?", "gold": 1}\n```', "line 1 is not valid JSON"),
        ("a.json", b'["Who?"]', "row 1 must hold named values"),
        pytest.param("a.json", b"[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_a_fault_is_named_with_its_place(bench, name, data, message):
    Path(name).write_bytes(data)
    bench.quiz(name)
    with pytest.raises(InputError) as raised:
        bench.grid()
    assert message in str(raised.value)


def test_a_rows_text_is_never_filled_in_again(bench, fake):
    question = r"Is {{gold}} or {{tone}} in \1 {{unknown}}?"
    judge = bench.judge(question="Was this answered: {{question}} ({{tone}})")
    bench.quiz([{"question": question, "gold": "{{tone}}"}], vary={"tone": ["kind"]}, judges=[judge])
    fake.say("result: kind")
    (run,) = bench.records("run")
    asked, judged = (request.messages[-1][1] for request in fake.requests)
    assert asked.endswith(question) and f"Was this answered: {question} (kind)" in judged
    assert (run["answers"]["correct"], run["scores"]["correct"]) == ("kind", 0)


@pytest.mark.parametrize("name", ["../private.csv", "{folder}/private.csv", "link.csv", ".hidden.csv"])
def test_a_shared_file_reads_no_dataset_outside_its_folder_though_the_flag_may(bench, tmp_path, name):
    (shared := tmp_path / "shared").mkdir()
    for path in (tmp_path / "private.csv", shared / ".hidden.csv"):
        path.write_text("question,gold\nWho?,1\n")
    (shared / "link.csv").symlink_to(tmp_path / "private.csv")
    bench.path = shared / "test.toml"
    bench.quiz(name.format(folder=tmp_path))
    with pytest.raises(InputError, match="only files in its own folder"):
        bench.grid()
    assert "1 row" in bench.command("--dataset", "private.csv", "--dry-run")[1]


def test_only_new_questions_are_sent_when_rows_are_added_moved_or_corrected(bench, fake):
    fake.answer = lambda request: "result: 7"
    bench.quiz([{"question": "A?", "gold": 7}, {"question": "B?", "gold": 8}])
    assert [run["scores"]["correct"] for run in bench.records("run")] == [1, 0]
    bench.quiz([{"question": "C?", "gold": 9}, {"question": "B?", "gold": 7}, {"question": "A?", "gold": 7}])
    assert [run["scores"]["correct"] for run in bench.records("run")] == [0, 1, 1]
    assert len(fake.requests) == 3


@pytest.mark.slow
def test_a_function_gets_the_types_of_a_json_dataset(bench, fake):
    line = (
        '{"question": 3.10, "gold": "7", "tags": ["a", 1.5], "meta": {"x": null}, "none": null, '
        '"small": 1e-7, "id": 12345678901234567890, "flag": "true"}'
    )
    Path("rows.jsonl").write_text(line)
    Path("own.py").write_text("def score(transcript, row):\n    open('row.txt', 'w').write(repr(row))\n")
    bench.quiz("rows.jsonl", scores=[{"name": "own", "function": "score"}])
    (run,) = bench.records("run", "--python", "own.py")
    assert Path("row.txt").read_text() == repr(json.loads(line))
    assert run["row"] == json.loads(line)
    assert fake.requests[0].messages[-1][1].endswith("3.10")


def test_code_in_a_cell_keeps_its_indentation(bench):
    rows = [{"question": "    if x:\n        return 1\n", "gold": 1}]
    Path("code.jsonl").write_text(json.dumps(rows[0]))
    Path("code.csv").write_text(f'question,gold\n"{rows[0]["question"]}",1\n')
    for name in ("code.jsonl", "code.csv"):
        bench.quiz(name)
        assert [row.values for row in bench.grid().design.rows] == rows
