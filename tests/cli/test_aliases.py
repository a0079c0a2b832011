"""An alias works wherever a model does, and tab completion knows the names."""

import os

import pytest

import chatlab_tui
from chatlab_tui.app.lab import Lab
from chatlab_tui.core.errors import InputError
from tests.cli.test_mcp import client
from tests.support.terminal import Terminal, chatlab

ALIASES = {"fast": "lab/tiny", "big": "lab/huge"}


def test_the_config_may_use_its_own_aliases(fake):
    config = fake.config(
        aliases=ALIASES,
        default_model="fast",
        agents=[{"name": "Ann", "model": "big", "memory_model": "fast"}],
        run={"moderator": "big"},
        prices={"big": {"input": 1, "output": 2}},
    )
    assert (config.default_model, config.run.moderator) == ("lab/tiny", "lab/huge")
    assert config.agents[0].models == {"model": "lab/huge", "memory_model": "lab/tiny"}
    assert list(config.prices) == ["lab/huge"]


@pytest.mark.parametrize("aliases", [{"a/b": "lab/x"}, {"a b": "lab/x"}, {"a": "nowhere/x"}, {"a": "a"}])
def test_a_bad_alias_is_named(fake, aliases):
    with pytest.raises(InputError, match=r"aliases\.a"):
        fake.config(aliases=aliases)


def test_scenarios_and_the_api_take_aliases(fake):
    fake.write_config(aliases=ALIASES)
    scenario = {"agents": [{"name": "Ann", "model": "big"}], "run": {"turns": 1}}
    list(chatlab_tui.run(scenario))
    list(chatlab_tui.run(scenario, model="fast"))
    assert [request.model for request in fake.requests] == ["huge", "tiny"]


@pytest.mark.parametrize(("model", "refusal"), [("tool/x", "--allow tool"), ("local/./m.gguf", "model file")])
def test_a_shared_file_gains_nothing_by_an_alias(fake, model, refusal):
    fake.write_config(aliases={"mine": model}, providers={"tool": {"kind": "command", "command": ["true"]}})
    with pytest.raises(InputError, match=refusal):
        Lab().from_scenario({"agents": [{"name": "Ann", "model": "mine"}]})


@pytest.mark.slow
def test_ask_takes_an_alias_and_corrects_a_misspelt_one(fake):
    fake.write_config(aliases=ALIASES)
    assert chatlab("ask", "Hi", "-m", "fast").returncode == 0
    wrong = chatlab("ask", "Hi", "-m", "fasst")
    assert wrong.returncode == 2 and '"fast"' in wrong.stderr
    assert [request.model for request in fake.requests] == ["tiny"]


@pytest.mark.slow
async def test_the_mcp_server_takes_an_alias(fake):
    fake.write_config(aliases=ALIASES)
    async with client() as call:
        report = await call("ask", question="Why?", models=["fast"])
    assert [answer["model"] for answer in report["answers"]] == ["lab/tiny"]


@pytest.mark.slow
def test_the_screen_opens_with_the_named_models(fake):
    fake.write_config(aliases=ALIASES)
    with Terminal("-m", "fast", "lab/other", size=(110, 30)) as terminal:
        terminal.shows("other")
        terminal.type("/model big", "enter")
        terminal.shows("tiny now uses lab/huge")
        terminal.type("/add Cy fast", "enter")
        terminal.shows("Added Cy, on lab/tiny")


def completions(line):
    words = {"COMP_WORDS": f"chatlab {line}", "COMP_CWORD": str(len(line.split(" ")))}
    done = chatlab(env=os.environ | words | {"_CHATLAB_COMPLETE": "bash_complete"})
    return [row.partition(",")[2] for row in done.stdout.splitlines()]


@pytest.mark.slow
def test_completion_knows_models_aliases_and_protocols(fake):
    fake.write_config(aliases=ALIASES)
    assert completions("ask -m f") == completions("-m f") == completions("run x --model f") == ["fast"]
    assert completions("ask -m lab/") == ["lab/tiny", "lab/huge"]
    assert completions("ask --protocol cou") == ["council"]
    assert not fake.requests and not fake.listings


def test_an_experiment_runs_again_when_its_alias_means_another_model(fake):
    experiment = {
        "agents": [{"name": "Ann", "model": "fast"}],
        "run": {"turns": 1},
        "sweep": {
            "repeats": 1,
            "judges": [{"name": "ok", "model": "big", "question": "Ok?", "choices": ["yes", "no"]}],
        },
    }
    fake.answer = lambda request: "Answer: yes"
    for model in ("lab/tiny", "lab/tiny", "lab/newer"):
        fake.write_config(aliases=ALIASES | {"fast": model})
        list(chatlab_tui.sweep(experiment))
    assert [request.model for request in fake.requests] == ["tiny", "huge", "newer", "huge"]
