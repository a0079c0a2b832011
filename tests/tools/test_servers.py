"""MCP servers: real ones, and one that misbehaves."""

import json
import os
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from msgspec.structs import force_setattr

from chatlab_tui.core.replies.attempt import MAX_RESULT
from tests.support.fake_vendors import Call
from tests.support.servers import npm_program, serving
from tests.support.tooling import TIME, calls, helper, is_running, notes
from tests.support.waiting import until

pytestmark = pytest.mark.slow

# The server takes no host to listen on.
ON_LOOPBACK = """
const { Server } = require("net"), listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) {
  return listen.call(this, Number(port), "127.0.0.1", ...rest);
};
"""


@pytest.fixture(params=["stdio", "http"])
def everything(request, tmp_path):
    script = npm_program("@modelcontextprotocol/server-everything", "2026.8.31", "mcp-server-everything")
    if request.param == "stdio":
        yield {"command": ["node", script]}
        return
    with socket.create_server(("127.0.0.1", 0)) as free:
        env = os.environ | {"PORT": str(free.getsockname()[1])}
    (tmp_path / "loopback.cjs").write_text(ON_LOOPBACK)
    command = ["node", "--require", tmp_path / "loopback.cjs", script, "streamableHttp"]
    with serving(command, tmp_path / "log", "listening on port", r" (\d+)\s", env) as port:
        yield {"url": f"http://127.0.0.1:{port}/mcp", "headers": {"X-Note": "${TERM}"}}


@pytest.mark.xdist_group("everything")
async def test_the_mcp_projects_own_server(room, fake, everything):
    table = await room("anthropic/m", ["all"], tools={"all": everything | {"allow": ["*"]}})
    fake.say(
        [
            Call("all__get-sum", {"a": 2, "b": 3}),
            Call("all__get-tiny-image"),
            Call("all__get-sum", {"a": "x"}),
        ]
    )
    added, pictured, wrong = calls(await table.ask("Ann"))
    assert added[1] == "done" and "5" in added[2]
    assert "Left out: content of the type image" in pictured[2]
    assert wrong[1] == "failed" and len(fake.requests[0].tools) > 10


async def test_only_what_the_config_allows_runs_with_nobody_there(room, fake):
    table = await room(uses=["time"], screen=False, tools={"time": TIME | {"allow": ["convert_time"]}})
    zones = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    fake.say([Call("time__convert_time", zones), Call("time__get_current_time", {"timezone": "UTC"})])
    assert [state for _, state, _ in calls(await table.ask("Ann"))] == ["done", "refused"]
    converted, refused = fake.requests[1].results
    assert "21:00" in converted and "nobody can give it" in refused


async def test_a_server_lives_from_first_need_to_the_end_and_gets_only_its_own_secrets(
    room, fake, monkeypatch
):
    monkeypatch.setenv("ELSEWHERE", "tok-12345678")
    table = await room(
        uses=["t"], tools={"t": helper("tool_server", allow="*", env={"MY_TOKEN": "${ELSEWHERE}"})}
    )
    about = lambda request: [Call(next(name for name in request.tools if "about" in name))]  # noqa: E731
    fake.say(about, "One.", about, "Two.")
    first, second = [calls(await table.ask("Ann"))[0][2] for _ in range(2)]
    pid, *secrets = first.split()
    assert first == second and secrets == ["None", "[key]"] and is_running(int(pid))
    await table.session.end()
    await until(lambda: not is_running(int(pid)))


class Blabber(BaseHTTPRequestHandler):
    """Refuses everything, and repeats the credentials."""

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        error = {"code": -32001, "message": f"Not {self.headers['authorization']}"}
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"jsonrpc": "2.0", "id": asked.get("id"), "error": error}).encode())


async def test_no_secret_of_a_server_is_stored_or_sent_to_a_model(room, fake, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Blabber) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url, env = f"http://127.0.0.1:{server.server_port}/mcp", {"MY_TOKEN": "walrus-2"}
        tools = {
            "http": {"url": url, "headers": {"Authorization": "Bearer walrus-1"}},
            "loud": {"command": ["sh", "-c", "echo Bad $MY_TOKEN >&2"], "env": env},
            "t": helper("tool_server", allow="*", env=env),
        }
        table = await room(uses=list(tools), tools=tools)
        fake.say(lambda request: [Call(next(name for name in request.tools if "about" in name))])
        reply = await table.ask("Ann")
        server.shutdown()
    assert all("[key]" in said for said in (*reply.generation.tool_use.missing, calls(reply)[0][2]))
    assert len(reply.generation.tool_use.missing) == 2 and "walrus" not in str(fake.requests)
    assert not [
        file for file in tmp_path.glob("chatlab.*") if file.is_file() and b"walrus" in file.read_bytes()
    ]


async def test_a_server_that_dies_is_an_error_for_the_model_and_is_started_again(room, fake):
    table = await room(uses=["t"], tools={"t": helper("tool_server", allow="*")})
    fake.say([Call("t__die")], [Call("t__echo", {"text": "ab", "times": MAX_RESULT})], "Fine.")
    reply = await table.ask("Ann")
    died, long = fake.requests[-1].results
    assert (reply.text, notes()) == ("Fine.", ["ab"]) and "closed the connection" in died
    assert long.endswith("ab\n[Cut to the first 20,000 of 40,000 characters.]")


async def test_a_server_that_hangs_is_an_error_for_the_model(room, fake):
    table = await room(uses=["t"], tools={"t": helper("tool_server", allow="*")})
    lab = table.session.lab
    await lab.find_tools("t", "")
    force_setattr(lab.config.tools["t"], "timeout", 0.2)  # only now, so that a slow start does not count
    fake.say([Call("t__hang")], "Fine.")
    reply = await table.ask("Ann")
    assert reply.text == "Fine." and reply.generation.tool_use.calls[0].may_have_run
    told = "The call was cut short: no answer came in 0.2 s. No result came. It may have run."
    assert fake.requests[-1].results == [told]


@pytest.mark.parametrize(
    ("server", "said"),
    [
        ({"command": ["no-such-program"]}, "no-such-program: No such file"),
        ({"command": ["sh", "-c", "echo Bad licence >&2"]}, "It said: Bad licence"),
        ({"command": ["sh", "-c", "cat >/dev/null"], "timeout": 0.2}, "no answer came"),
        ({"command": ["cat"], "env": {"A": "${NOT_SET}"}}, "NOT_SET is not set"),
        ({"url": ""}, "cannot reach"),
    ],
)
async def test_a_server_that_does_not_start_is_left_out_with_the_reason(room, dead_url, server, said, capfd):
    table = await room(uses=["t"], tools={"t": {"url": dead_url} if "url" in server else server})
    reply = await table.ask("Ann")
    assert reply.status == "complete" and said in reply.generation.tool_use.missing[0]
    assert capfd.readouterr().err == ""


async def test_an_ordinary_setting_is_not_taken_for_a_secret(room, fake):
    env = {
        "KEYSPACE": "orders",
        "SORT_KEY": "created_at",
        "MAX_TOKENS": "100000",
        "STRIPE_KEY": "rk_51Hx9aQ2z",
    }
    table = await room(uses=["t"], tools={"t": helper("tool_server", allow="*", env=env)})
    fake.say([Call("t__echo", {"text": " ".join(env.values())})])
    assert calls(await table.ask("Ann"))[0][2] == "orders created_at 100000 [key]"


async def test_an_endless_result_is_cut_off_and_the_server_is_started_again(room, fake):
    table = await room(uses=["t"], tools={"t": helper("tool_server", allow="*")})
    fake.say([Call("t__flood")], [Call("t__echo", {"text": "ab"})], "Fine.")
    await table.ask("Ann")
    flooded, echoed = fake.requests[-1].results
    assert "more than 20 MB in one message" in flooded and echoed == "ab"


class Endless(BaseHTTPRequestHandler):
    def do_POST(self):
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        with suppress(OSError):
            for _ in range(200):
                self.wfile.write(b" " * 1_000_000)


async def test_an_endless_answer_over_http_is_cut_off(room):
    with ThreadingHTTPServer(("127.0.0.1", 0), Endless) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        table = await room(uses=["t"], tools={"t": {"url": f"http://127.0.0.1:{server.server_port}/mcp"}})
        reply = await table.ask("Ann")
        server.shutdown()
    assert "longer than 20 MB" in reply.generation.tool_use.missing[0]
