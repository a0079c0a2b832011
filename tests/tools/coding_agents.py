"""The real coding agents, against aimock. They are large, so only scripts/try-coding-agents runs this."""

import json
import os
import subprocess

import httpx2
import pytest
import tomli_w

from chatlab_tui.core.commands import Ask, Stop
from tests.support.servers import aimock_serving, npm_program
from tests.support.tooling import answer, calls
from tests.support.waiting import until

pytestmark = pytest.mark.timeout(900)


def claude(home, url):
    program = npm_program("@agentclientprotocol/claude-agent-acp", "0.101.0", "claude-agent-acp")
    env = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": "not-a-real-key"}
    return [program], env | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}


def codex(home, url):
    mock = {"name": "mock", "base_url": f"{url}/v1", "env_key": "MOCK_KEY", "wire_api": "responses"}
    settings = {"model_provider": "mock", "model_providers": {"mock": mock}}
    settings |= {"analytics": {"enabled": False}, "features": {"plugins": False}}
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(tomli_w.dumps(settings))
    program = npm_program("@agentclientprotocol/codex-acp", "2.13.0", "codex-acp")
    return [program], {"MOCK_KEY": "not-a-real-key"}


def gemini(home, url):
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    settings |= {"privacy": {"usageStatisticsEnabled": False}, "model": {"name": "gemini-3.5-flash"}}
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(json.dumps(settings))
    program = npm_program("@google/gemini-cli", "0.72.0", "gemini")
    return [program, "--acp"], {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "not-a-real-key"}


def use(tool, **arguments):
    return {"toolCalls": [{"name": tool, "arguments": json.dumps(arguments)}]}


def script(agent, folder):
    """What aimock answers. The first that matches is used."""
    read, write = {
        claude: (use("Read", file_path=f"{folder}/cache.py"), use("Bash", command="touch made")),
        codex: (
            use("exec_command", cmd="cat cache.py"),
            use("exec_command", cmd="touch made", sandbox_permissions="require_escalated", justification="?"),
        ),
        gemini: (use("read_file", file_path="cache.py"), use("write_file", file_path="made", content="")),
    }[agent]
    return [
        {"match": {"toolResultContains": "table[key]"}, "response": {"content": "It can race."}},
        {"match": {"hasToolResult": True}, "response": {"content": "So be it."}},
        {"match": {"userMessage": "was refused"}, "response": {"content": "So be it."}},
        {"match": {"userMessage": "Read the cache"}, "response": read},
        {"match": {"userMessage": "Make a file"}, "response": write},
        {"match": {"userMessage": "Ramble"}, "response": {"content": "on " * 9999}, "latency": 50},
        {"match": {}, "response": {"content": "I disagree."}},
    ]


@pytest.fixture(params=[claude, codex, gemini])
def agent(request):
    return request.param


@pytest.fixture
def aimock(agent, project, tmp_path):
    with aimock_serving(script(agent, project), tmp_path) as url:
        yield url


@pytest.fixture
def seated(room, agent, aimock, project, tmp_path, monkeypatch, dead_url):
    """Ann is the coding agent. It has an empty home, and a dead proxy for any address but loopback."""
    (home := tmp_path / "home").mkdir()
    command, env = agent(home, aimock)
    for name in list(os.environ):
        if name != "PATH" and not name.startswith(("CHATLAB_", "PYTEST_", "TEST_")):
            monkeypatch.delenv(name)
    env |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), dead_url.removesuffix("/v1"))
    env |= {"HOME": str(home), "NO_PROXY": "127.0.0.1"}

    async def seated(say, screen=True, **more):
        coder = {"kind": "acp", "command": command, "env": env, "timeout": 60} | more
        table = await room("coder/default", say=say, screen=screen, providers={"coder": coder})
        table.room.open_folder(str(project))
        return table

    return seated


def sent_to(aimock):
    return [json.dumps(r["body"]) for r in httpx2.get(f"{aimock}/__aimock/journal", trust_env=False).json()]


async def test_it_argues_across_an_edit(seated, aimock, fake, capfd):
    table = await seated("Tabs are best.")
    fake.say("Wrong, walrus.")
    replies = [await table.ask(name) for name in ("Ann", "Bob", "Ann")]
    assert "I disagree." in str(fake.requests[0].messages)
    assert any("Tabs are best" in body and "walrus" in body for body in sent_to(aimock))
    table.me.edit(1, "Spaces are best.")
    replies.append(await table.ask("Ann"))
    after = [body for body in sent_to(aimock) if "Spaces are best" in body]
    assert any("walrus" in body for body in after) and not any("Tabs are best" in body for body in after)
    assert [reply.text for reply in replies] == [
        "I disagree.",
        "Wrong, walrus.",
        *["I disagree."] * 2,
    ]
    assert capfd.readouterr().err == ""


async def test_it_reads_the_folder(seated):
    reply = await (await seated("Read the cache.")).ask("Ann")
    assert (reply.text, [state for _, state, _ in calls(reply)]) == ("It can race.", ["done"])


async def test_with_nobody_there_it_changes_nothing_and_still_answers(seated, agent, project):
    reply = await (await seated("Make a file.", screen=False)).ask("Ann")
    assert (reply.status, reply.text, (project / "made").exists()) == ("complete", "So be it.", False)
    assert calls(reply)[0][1] == ("failed" if agent is gemini else "refused")  # whose mode does not ask


@pytest.mark.parametrize(("choice", "state"), [("once", "done"), ("no", "refused")])
async def test_it_asks_before_it_writes(seated, agent, project, choice, state):
    table = await seated("Make a file.", **{"mode": "default"} if agent is gemini else {})
    table.room.send(Ask((table.id("Ann"),)))
    assert "made" in (await answer(table, choice)).arguments
    await table.room.idle()
    assert (table.last.text, calls(table.last)[0][1]) == ("So be it.", state)
    assert (project / "made").exists() == (choice == "once")


async def test_stop_ends_it(seated):
    def children():
        return subprocess.run(["pgrep", "-P", str(os.getpid())], capture_output=True).stdout.split()

    table, before = await seated("Ramble."), children()
    table.room.send(Ask((table.id("Ann"),)))
    await until(lambda: "on on" in table.last.text)
    assert children() != before
    await table.do(Stop())
    assert table.last.status == "stopped"
    await until(lambda: children() == before)
