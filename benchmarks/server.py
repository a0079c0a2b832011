"""A model server on a free loopback port. It speaks the OpenAI, Anthropic and Gemini stream formats."""

import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

MODEL = "mock-model"


@dataclass
class Plan:
    """How the server answers until it is given another plan, and what it saw meanwhile."""

    tokens: Callable[[], list[str]] = lambda: ["fine"]
    rate: float = 100
    arrived: float = 0  # when the last request's whole body had been read
    first_arrived: float = 0
    body: bytes = b""
    last_token: float = 0
    asked: threading.Event = field(default_factory=threading.Event)
    answered: threading.Event = field(default_factory=threading.Event)


def _event(data: dict[str, Any]) -> str:
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def _openai(token: str | None) -> str:
    delta = {} if token is None else {"role": "assistant", "content": token}
    choice = {"index": 0, "delta": delta, "finish_reason": None if delta else "stop"}
    chunk = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": MODEL, "choices": [choice]}
    return _event(chunk) + ("" if delta else "data: [DONE]\n\n")


def _anthropic(token: str | None) -> str:
    if token is None:
        ending = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}
        return _event(ending) + _event({"type": "message_stop"})
    return _event({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": token}})


def _gemini(token: str | None) -> str:
    content = {"content": {"role": "model", "parts": [{"text": token}]}}
    return _event({"candidates": [{"finishReason": "STOP"} if token is None else content]})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Server"

    def log_message(self, *_: object) -> None:
        pass

    def do_GET(self) -> None:
        body = json.dumps({"object": "list", "data": [{"id": MODEL, "object": "model"}]}).encode()
        self.send_response(200 if self.path.endswith("/models") else 404)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_POST(self) -> None:
        plan = self.server.plan
        plan.body = self.rfile.read(int(self.headers["Content-Length"]))
        plan.arrived = start = time.monotonic()
        plan.first_arrived = plan.first_arrived or start
        plan.asked.set()
        frame = _anthropic if "/messages" in self.path else _gemini if "Content" in self.path else _openai
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for number, token in enumerate(plan.tokens()):
            time.sleep(max(0, start + number / plan.rate - time.monotonic()))
            plan.last_token = time.monotonic()
            self._chunk(frame(token))
        self._chunk(frame(None))
        self._chunk("")
        plan.answered.set()

    def _chunk(self, text: str) -> None:
        data = text.encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))


class Server(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.plan = Plan()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def expect(self, tokens: list[str]) -> Plan:
        self.plan = Plan(lambda: tokens)
        return self.plan

    def handle_error(self, *_: object) -> None:
        """Clients are killed while they are connected."""

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()
