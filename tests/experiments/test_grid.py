import pytest

from chatlab_tui.config import scenarios
from chatlab_tui.config.config import Config
from chatlab_tui.core.attachments import reader_of
from chatlab_tui.core.errors import InputError
from chatlab_tui.experiments.design.loading import load_grid
from chatlab_tui.experiments.design.template import experiment_toml
from tests.support.openings import archive

JUDGE = {"name": "j", "question": "Why?", "choices": ["yes", "no"]}


def test_every_combination_is_a_condition_and_values_fill_any_string(bench):
    agent = {"name": "Ann", "model": "{{m}}", "system": "Be {{ tone }}, {{t}}.", "temperature": "{{t}}"}
    vary = {"tone": ["kind", "{{m}} \\1"], "m": ["lab/a", "openai/b"], "t": [0.5], "n": [3]}
    bench.write(
        [agent | {"extra": {"top_k": "{{n}}"}}],
        run={"turns": "{{n}}", "stop_phrases": ["{{n}}"]},
        messages=[{"speaker": "User", "text": "{{n}}"}],
        sweep={"vary": vary, "judges": [JUDGE | {"question": "Was it {{tone}}?"}]},
    )
    found = bench.grid()
    assert len(found.design.conditions) == 4
    last = found.design.conditions[-1]
    opening = found.opening(last, 1)
    ann, rules = opening.setup.agents[0], opening.setup.rules
    assert (ann.model, ann.system, ann.temperature) == ("openai/b", "Be {{m}} \\1, 0.5.", 0.5)
    assert (ann.extra, rules.turns, rules.stop_phrases, opening.messages[0].text) == (
        {"top_k": 3},
        3,
        ("3",),
        "3",
    )
    assert (last.judges[0].question, last.judges[0].model) == ("Was it {{m}} \\1?", "lab/a")


@pytest.mark.parametrize(
    ("premise", "sweep", "message"),
    [
        ("{{tone}}", {}, "{{tone}} has no values"),
        ("{{tone}}", {"vary": {"tones": ["a"]}}, 'Did you mean "tones"?'),
        ("{tone}", {"vary": {"tone": ["a"]}}, "no string holds {{tone}}"),
        ("{{tone}}", {"vary": {"tone": []}}, "one or more values"),
        ("{{tone}}", {"vary": {"tone": "kind"}}, "a list"),
        ("{{tone}}", {"vary": {"tone": ["a", "a"]}}, "twice"),
        ("{{tone}}", {"vary": {"tone": [["a"]]}}, "each value"),
        ("{{a}}{{b}}{{c}}", {"vary": {name: list(range(500)) for name in "abc"}}, "125,000,000 conditions"),
        ("", {"repeats": 10**12}, "The limits are"),
        ("", {"repeats": 0}, "sweep.repeats"),
        ("", {"repeat": 3}, 'Did you mean "repeats"?'),
        ("", {"judges": JUDGE}, "[[sweep.judges]]"),
        ("", {"judges": [JUDGE, JUDGE]}, "another judge"),
        ("", {"judges": [JUDGE | {"scale": [1, 5]}]}, "either choices"),
        ("", {"judges": [JUDGE | {"choices": [], "scale": [5, 1]}]}, "lowest and then"),
        ("", {"judges": [JUDGE | {"choices": ["yes", "Yes"]}]}, "different answers"),
        ("", {"judges": [JUDGE | {"model": "opnai/x"}]}, 'Did you mean "openai"?'),
        (
            "",
            {"vary": {"m": ["lab/a", "local//m.gguf"]}, "judges": [JUDGE | {"model": "{{m}}"}]},
            "model file",
        ),
    ],
)
def test_a_mistake_is_named_before_anything_runs(bench, premise, sweep, message):
    bench.write(premise=premise, sweep=sweep)
    with pytest.raises(InputError) as raised:
        bench.grid()
    assert message in str(raised.value) and str(raised.value).startswith("test.toml: ")


def test_only_the_scenario_and_its_models_make_another_experiment(bench):
    bench.write(premise="{{a}}", sweep={"vary": {"a": [1]}})
    first = bench.grid().design.id
    bench.write(premise="{{a}}", title="New", sweep={"vary": {"a": [2, 1]}, "judges": [JUDGE]})
    bench.path.write_bytes(
        b"\xef\xbb\xbf# Saved on Windows\r\n" + bench.path.read_bytes().replace(b"\n", b"\r\n")
    )
    assert bench.grid().design.id == first
    assert bench.grid("lab/other").design.id != first
    bench.write(premise="{{a}}!", sweep={"vary": {"a": [1]}})
    assert bench.grid().design.id != first


def test_another_default_model_makes_another_experiment(bench, fake):
    bench.write(model="")
    first = bench.grid().design.id
    fake.write_config(default_model="lab/other")
    assert bench.grid().design.id != first


def test_the_model_flag_replaces_every_model_and_says_what_no_longer_varies(bench):
    bench.write(model="{{m}}", sweep={"vary": {"m": ["no/a", "no/b"]}, "judges": [JUDGE | {"model": "no/c"}]})
    found = bench.grid("lab/one")
    assert found.models == {"lab/one"}
    assert 'values of "m" make no difference' in found.warnings[0]


def test_the_example_is_bundled_apart_from_the_scenarios():
    assert "haggle" not in scenarios.bundled()
    assert load_grid("haggle", Config(), "ollama/m").design.size == 8
    with pytest.raises(InputError, match=r"no \[sweep\] table"):
        load_grid(str(scenarios.bundled()["debate"]), Config())


def test_a_conversation_becomes_a_working_experiment(bench):
    said = "Hello {{user}}, {{open}}, {{turns[0]}} and {{ my friend }}."
    source = archive(messages=[("User", said)])
    text = experiment_toml(source.setup, source.path(), Config(), reader_of([]))
    bench.path.write_text(text)
    found = bench.grid()
    assert found.opening(found.design.conditions[0], 1).messages[0].text == said and not found.mistake
    for start in ("tone =", "[[sweep", "name =", "question =", "choices ="):
        text = text.replace(f"# {start}", start)
    bench.path.write_text(text.replace("Hello", "Be {{tone}}"))
    assert [len(condition.judges) for condition in bench.grid().design.conditions] == [1, 1]
