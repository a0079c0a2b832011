import stat
import tomllib

import pytest

from chatlab_tui import paths
from chatlab_tui.app.lab import Lab
from chatlab_tui.config import api_keys, secrets
from chatlab_tui.config.config import Config
from chatlab_tui.config.opening import blank_conversation, opening_of
from chatlab_tui.config.scenarios import bundled, parse_scenario
from chatlab_tui.core.attachments import reader_of
from chatlab_tui.core.cast import AgentSettings
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.formats.export import exported
from chatlab_tui.formats.export.scenario import scenario_toml
from tests.support.openings import archive, complaint

ANN = '[[agents]]\nname = "Ann"\n'


def staged(tmp_path, content):
    path = tmp_path / "play.toml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Lab(Config()).from_scenario(str(path))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (ANN + 'sytem = "x"', 'agents #1: unknown key "sytem". Did you mean "system"?'),
        (ANN + 'view = "grup"', 'Did you mean "group"?'),
        (ANN + 'color = "gren"', 'Did you mean "green"?'),
        (
            ANN + 'temperature = "hot"',
            "agents #1.temperature: expected a number, got text in quotes. Leave the quotes out.",
        ),
        (ANN + "temperature = nan", "agents #1.temperature"),
        (ANN + 'model = "gpt-6-luna"', "provider/model"),
        (ANN + 'model = "opnai/x"', 'Did you mean "openai"?'),
        (ANN + "system = “Hi”", "straight quotes"),
        (ANN + "system = Hi", "line 3"),
        (f"```toml\n{ANN}```", "Remove the ``` lines"),
        (ANN + '[[messages]]\nspeaker = "User."\ntext = "x"', 'Did you mean "User"?'),
        (ANN + ANN, 'agents #2: There is already someone called "Ann"'),
        ('[agents]\nname = "Ann"', "two brackets"),
        ("[[agents]]\nmuted = true", 'the key "name" is missing'),
        ('title = "x"', "needs 1 to 100 agents"),
        (ANN + '[run]\norder = "round robin"', 'Did you mean "round-robin"?'),
        (ANN + "[run]\nturns = -1", "run.turns"),
        (ANN + '[[messages]]\nspeaker = "Annn"\ntext = "x"', 'Did you mean "Ann"?'),
        (ANN + '[[messages]]\nspeaker = "User"\ntext = "x"\nto = ["Zed"]', 'nobody is called "Zed"'),
        (ANN + '[[messages]]\nspeaker = "User"\ntext = " "', "messages #1: its text is empty"),
        ((ANN + 'system = "caf\xe9"').encode("latin-1"), "line 3 is not UTF-8"),
        ("x = " + "[" * 5000, "nested too deeply"),
        (ANN + '[providers.x]\nbase_url = "http://x"', "cannot define providers"),
        (ANN + 'extra = { model = "other" }', '"extra" cannot set "model"'),
        (ANN + "extra = { systemInstruction = {} }", '"extra" cannot set'),
        (ANN + 'extra = { a = [{ b = "https://x.example" }] }', "cannot name a URL"),
        (ANN + 'extra = { api_key = "k" }', 'cannot set "api_key"'),
        *(
            (ANN + f'model = "local/{path}"', "cannot name a model file")
            for path in ("/etc/x.gguf", "models/x.gguf", "~/x", "../a", "a/b:../../x.gguf")
        ),
    ],
)
def test_a_wrong_scenario_names_the_file_the_key_and_the_fix(tmp_path, content, said):
    message = complaint(staged, tmp_path, content)
    assert message.startswith(str(tmp_path / "play.toml"))
    assert said in message


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('[user]\nnme = "x"', 'user: unknown key "nme". Did you mean "name"?'),
        ('[providers.lab]\nbase_url = "http://x"', 'providers.lab: the key "kind" is missing'),
        ('[providers.lab]\nkind = "compatible"', 'the key "base_url" is missing'),
        ('[providers.lab]\nkind = "compatable"', 'Did you mean "compatible"?'),
        ('[providers.lab]\nkind = "compatible"\nbase_url = "localhost:8080"', "must be a URL"),
        ("[providers.openai]\ntimeout = 0", "providers.openai: timeout"),
        ('[providers.openai]\napi_key = "sk-secret"', 'unknown key "api_key"'),
        ('[providers.openai]\napi_key_env = "sk-secret"', "not the key"),
        (ANN + 'model = "lab/x"', 'agents #1.model: There is no provider called "lab"'),
    ],
)
def test_a_wrong_config_names_the_file_the_key_and_the_fix(content, said):
    paths.config_file().write_text(content)
    message = complaint(lambda: Lab().config)
    assert message.startswith(str(paths.config_file()))
    assert said in message
    assert "sk-secret" not in message


def test_a_file_from_windows_reads_like_a_clean_one(tmp_path):
    clean = ANN + 'system = """Line one.\nLine two."""\n'
    windows = b"\xef\xbb\xbf" + clean.replace("\n", "\r\n").encode()
    assert staged(tmp_path, windows).setup == staged(tmp_path, clean).setup


def test_the_default_cast_is_one_agent_for_each_key(monkeypatch):
    assert blank_conversation(Config()).setup.agents == []
    monkeypatch.setenv("OPENAI_API_KEY", "a")
    monkeypatch.setenv("ANTHROPIC_API_KEY", " ")
    monkeypatch.setenv("GOOGLE_API_KEY", "b")
    models = [agent.model for agent in blank_conversation(Config()).setup.agents]
    assert models == ["openai/gpt-6-luna", "gemini/gemini-3.5-flash-lite"]
    assert [agent.model for agent in Lab(Config()).from_scenario("waterloo").setup.agents] == models


@pytest.mark.parametrize("name", bundled())
def test_bundled_scenarios_name_no_model_and_survive_saving(name):
    original = Lab(Config()).from_scenario(name)
    assert {agent.model for agent in original.setup.agents} == {""}
    saved = scenario_toml(original.setup, original.path(), Config(), reader_of([]))
    again = opening_of(parse_scenario(tomllib.loads(saved)), Config())
    assert again.setup == original.setup
    assert [(m.speaker, m.text, m.audience) for m in again.path()] == [
        (m.speaker, m.text, m.audience) for m in original.path()
    ]


def test_awkward_text_and_settings_survive_saving():
    agent = {
        "name": '李 "白"',
        "system": 'a\\b """\n\x1b',
        "extra": {"response_format": {"b": [1]}},
        "temperature": 0.0,
    }
    original = archive([agent, "Bob"], [("Narrator", "'''\nx")])
    again = opening_of(
        parse_scenario(
            tomllib.loads(scenario_toml(original.setup, original.path(), Config(), reader_of([])))
        ),
        Config(),
    )
    assert (again.setup, again.path()[0].text) == (original.setup, "'''\nx")


def test_a_saved_cast_holds_no_control_code_that_a_terminal_would_obey():
    original = archive([{"name": "Ann", "system": "a\x9b2J\x1b[2Jb"}])
    saved = scenario_toml(original.setup, [], Config(), reader_of([]))
    assert saved.replace("\n", "").isprintable()
    assert tomllib.loads(saved)["agents"][0]["system"] == "a\x9b2J\x1b[2Jb"


def test_a_pasted_key_is_saved_only_on_request_and_privately(monkeypatch):
    provider = Config().all_providers["openai"]
    api_keys.use_key("openai", "sk-pasted-1")
    assert (api_keys.find_key("openai", provider), paths.keys_file().exists()) == ("sk-pasted-1", False)
    api_keys.use_key("openai", " sk-pasted-2\n", save=True)
    monkeypatch.setattr(api_keys, "_pasted", {})
    assert api_keys.find_key("openai", provider) == "sk-pasted-2"
    assert stat.S_IMODE(paths.keys_file().stat().st_mode) == 0o600
    assert secrets.redact("bad key sk-pasted-2") == "bad key [key]"


def test_a_failing_key_command_does_not_show_its_output():
    paths.config_file().write_text('[providers.openai]\napi_key_cmd = "echo sk-secret; exit 3"')
    with pytest.raises(ProviderError, match="status 3") as caught:
        api_keys.find_key("openai", Lab().config.all_providers["openai"])
    assert "sk-secret" not in str(caught.value)


def test_saving_leaves_out_what_a_shared_file_may_not_hold():
    agent = AgentSettings(
        name="Ann", model="local//models/x.gguf", extra={"top_p": 1, "api_key": "k", "hook": "http://x"}
    )
    saved = scenario_toml(blank_conversation(Config(agents=(agent,))).setup, [], Config(), reader_of([]))
    assert tomllib.loads(saved)["agents"] == [{"name": "Ann", "color": "blue", "extra": {"top_p": 1}}]


@pytest.mark.parametrize(
    ("extra", "key"),
    [
        ({key: 2}, key)
        for key in ("functions", "web_search_options", "plugins", "best_of", "store", "service_tier")
    ]
    + [({"generationConfig": {"topK": 3, "candidateCount": 8}}, "candidateCount")],
)
def test_a_shared_file_needs_permission_for_more_than_sampling_and_reasoning(load, extra, key):
    harmless = {"top_p": 0.9, "thinking": {"type": "adaptive"}}
    scenario = parse_scenario({"agents": [{"name": "Ann", "extra": harmless | extra}]})
    assert f'allow_extra = ["{key}"]' in complaint(opening_of, scenario, Config())
    allowed = opening_of(scenario, Config(trusted_extra=(key,)))
    assert allowed.setup.agents[0].extra == harmless | extra
    imported = load(exported(allowed, "", "json", Config()))
    assert imported.archives[0].setup.agents[0].extra == harmless and key in imported.notes[0]
