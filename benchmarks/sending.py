"""Rows about the time from Enter to the request, and about typing meanwhile."""

import json
import subprocess
import sys
from collections.abc import Iterator
from statistics import median

from benchmarks import texts
from benchmarks.apps import Aichat, Chatlab
from benchmarks.driving import PROBES, launched
from benchmarks.report import Result, bounded, compared
from benchmarks.server import Server

SENDS = 9
HISTORY = 2000
VENDORS = ("openai", "anthropic", "gemini")
LONGEST_ECHO = 0.1  # seconds; a longer wait is felt as a stall

# Like chatlab, the plain client is another process than the server, and is at rest before each post.
_PLAIN_CLIENT = """
import http.client, json, sys, time
connection = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
body = sys.stdin.buffer.read(int(sys.argv[2]))
data = json.loads(body)
for line in sys.stdin.buffer:
    time.sleep(0.3)
    started = time.monotonic()
    connection.request("POST", "/", json.dumps(data).encode())
    connection.getresponse().read()
    print(started, flush=True)
"""


def _plain_post(server: Server, body: bytes) -> float:
    command = [sys.executable, "-c", _PLAIN_CLIENT, str(server.server_port), str(len(body))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
        assert client.stdin and client.stdout
        client.stdin.write(body)
        times = []
        for _ in range(SENDS):
            plan = server.expect([texts.END])
            client.stdin.write(b"\n")
            client.stdin.flush()
            started = float(client.stdout.readline())
            times.append(plan.arrived - started)
    return median(times)


def send() -> Iterator[Result]:
    with launched(Chatlab()) as ours, launched(Aichat()) as theirs:
        ours.warm_up()
        theirs.warm_up()
        times = [(ours.exchange(), theirs.exchange()) for _ in range(SENDS)]
    own, other = map(median, zip(*times, strict=True))
    yield compared("Enter to the request's arrival", own, "aichat", other, "ms", 1)


def vendors() -> Iterator[Result]:
    for kind in VENDORS:
        with launched(Chatlab(HISTORY, kind)) as chat:
            chat.warm_up()
            seconds = median(chat.exchange() for _ in range(SENDS))
            body = chat.server.plan.body
            request = json.loads(body)
            assert len(request.get("messages") or request["contents"]) > HISTORY, "the history was trimmed"
            encoded = _plain_post(chat.server, body)
        work = f"The same with 2,000 messages, {kind}"
        yield compared(work, seconds, "`json.dumps` and posting", encoded, "ms", 2)


def meanwhile() -> Iterator[Result]:
    for kind in VENDORS:
        with launched(Chatlab(kind=kind)) as chat:
            early = chat.terminal.has_loaded("pydantic_core")  # which every SDK brings
            waits = chat.echoes(len(PROBES), 0.04)
            assert not early and chat.terminal.has_loaded("pydantic_core"), "the SDK did not load meanwhile"
        yield bounded(f"Slowest echo while the {kind} SDK loads", max(waits), "ms", LONGEST_ECHO)
    with launched(Chatlab(stored=10_000)) as chat:
        plan = chat.server.expect([texts.END])
        chat.terminal.settle(1)
        chat.write("go on")
        chat.terminal.send(chat.app.submit)
        waits = chat.echoes(60, 0.02)
        assert plan.asked.is_set(), "the request was not prepared meanwhile"
    work = "Slowest echo while a first request of 10,000 messages is prepared"
    yield bounded(work, max(waits), "ms", LONGEST_ECHO)
