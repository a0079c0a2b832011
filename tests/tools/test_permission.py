"""What a config may say about tools, and what a file from someone else may not."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import tomli_w

from chatlab_tui.app.lab import Lab
from chatlab_tui.core.tool_types import Access
from chatlab_tui.formats.export import json as own_format
from tests.support.fake_vendors import Call
from tests.support.openings import complaint
from tests.support.tooling import TIME

BOT = {"kind": "command", "command": ["echo", "Hi"]}


def chatlab(*words):
    command = [sys.executable, "-m", "chatlab_tui", *words]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"tools": {"t": {}}}, 'tools.t: give either "command"'),
        ({"tools": {"web": TIME}}, "built-in"),
        ({"tools": {"t": {"url": "localhost"}}}, "url must be a URL"),
        ({"tools": {"t": {"command": "uvx thing"}}}, "tools.t: command"),
        ({"tools": {"time": TIME}, "agents": [{"name": "A", "tools": ["tiem"]}]}, 'Did you mean "time"'),
        ({"providers": {"p": {"kind": "acp"}}}, '"command" needs a program'),
        ({"providers": {"p": BOT | {"mode": "plan"}}}, "only for the kind acp"),
        ({"providers": {"anthropic": {"cloud": "bedrock", "region": "r"}}}, "a name of its own"),
        ({"providers": {"p": {"kind": "gemini", "cloud": "vertex", "region": "eu"}}}, '"project" is missing'),
    ],
)
def test_slips_in_the_config(config, said):
    Path("config.toml").write_text(tomli_w.dumps(config))
    assert said in complaint(lambda: Lab().config)


@pytest.mark.parametrize(
    ("scenario", "name"),
    [
        ({"agents": [{"name": "A", "tools": ["time"]}]}, "time"),
        ({"agents": [{"name": "A", "tools": ["web"]}]}, "web"),
        ({"agents": [{"name": "A", "model": "bot/x"}]}, "bot"),
        ({"agents": [{"name": "A"}], "run": {"moderator": "bot/x"}}, "bot"),
    ],
)
def test_a_scenario_needs_permission(fake, scenario, name):
    fake.write_config(tools={"time": TIME}, providers={"bot": BOT})
    Path("s.toml").write_text(tomli_w.dumps(scenario))
    assert f"--allow {name}" in complaint(Lab().from_scenario, "s.toml")
    assert Lab().trusting([name]).from_scenario("s.toml").setup.agents


async def test_an_import_grants_itself_nothing_even_by_undo(room, fake, project):
    table = await room("bot/x", ["time"], tools={"time": TIME}, providers={"bot": BOT})
    table.room.open_folder(str(project))
    table.me.change_speaker(table.id("Ann"), tools=("web",))
    library = table.session.lab.library
    Path("chat.json").write_text(own_format.write(library.archive(library.open(table.room.id))))
    fake.write_config(tools={"time": TIME}, providers={"bot": BOT}, default_model="lab/tiny")
    done = chatlab("import", "chat.json")
    imported = library.archive(library.open(done.stdout.split()[0]))
    assert imported.setup.access == Access() and "allow_tools" in done.stderr
    assert {(agent.model, agent.tools) for agent in imported.setup.agents} == {("lab/tiny", ())}
    log = json.dumps([(change.before, change.after) for change in imported.changes])
    assert "tools" in log and "time" not in log and "project" not in log


@pytest.mark.slow
def test_ask_reads_a_folder(fake, project):
    fake.say([Call("read_file", {"path": "cache.py"})], "It can race.")
    done = chatlab("ask", "Safe?", "-m", "lab/tiny", "--folder", "project")
    assert done.stdout == "It can race.\n" and "read_file cache.py · 2 lines" in done.stderr
    assert "no such folder" in chatlab("ask", "Safe?", "-m", "lab/tiny", "--folder", "nowhere").stderr


@pytest.mark.slow
def test_a_sweep_has_nobody_to_ask(bench, fake):
    fake.write_config(tools={"time": TIME}, allow_tools=["time"])
    fake.say([Call("time__get_current_time", {"timezone": "UTC"})])
    bench.write([{"name": "Ann", "tools": ["time"]}], run={"turns": 1})
    assert chatlab("sweep", str(bench.path)).returncode == 0
    assert "nobody can give it" in fake.requests[1].results[0]


@pytest.mark.slow
def test_doctor_checks_servers_and_programs(fake):
    tools = {"time": TIME | {"allow": ["convert"]}, "gone": {"command": ["no-such-program"]}}
    fake.write_config(tools=tools, providers={"bot": BOT})
    said = " ".join((done := chatlab("doctor")).stdout.split())
    assert done.returncode == 1 and "gone FAIL" in said and "bot ok echo is installed" in said
    assert "time ok MCP server with 2 tools" in said and '"convert" is under allow' in said


@pytest.mark.slow
def test_a_sweep_takes_permission_and_a_folder_as_flags(bench, fake):
    fake.write_config(tools={"time": TIME})
    Path("notes.txt").write_text("An anvil.")
    fake.say([Call("read_file", {"path": "notes.txt"})])
    bench.write([{"name": "Ann", "tools": ["time"]}, {"name": "Bob", "tools": ["web"]}], run={"turns": 1})
    assert "add --allow time --allow web," in chatlab("sweep", str(bench.path)).stderr
    done = chatlab("sweep", str(bench.path), "--allow", "time", "--allow", "web", "--folder", ".")
    assert done.returncode == 0 and "An anvil." in fake.requests[1].results[0]
