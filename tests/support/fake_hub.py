"""A loopback stand-in for Hugging Face's file downloads."""

import hashlib
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

WEIGHTS = b"GGUF" + bytes(range(256)) * 16_000


class FakeHub(ThreadingHTTPServer):
    """Serves `files` (bytes or a status) by "ORG/REPO:FILE". Stalls half way while `flowing` is clear."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.requests = {}, []
        self.flowing = threading.Event()
        self.flowing.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.flowing.set()
        self.shutdown()
        self.server_close()

    @property
    def downloads(self):
        return [name for method, name in self.requests if method == "GET" and ":" in name]


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        name = self.path[1:].replace("/resolve/main/", ":")
        self.server.requests.append((self.command, name))
        found = self.server.files.get(name, 404)
        status, body = (found, b"") if isinstance(found, int) else (200, found)
        self.send_response(status)
        if status == 404:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        body = self.do_HEAD()
        with suppress(ConnectionError):
            self.wfile.write(body[: len(body) // 2])
            if len(body) >= len(WEIGHTS):
                self.server.flowing.wait()
            self.wfile.write(body[len(body) // 2 :])

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with FakeHub() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        for name in ("HF_TOKEN", "HF_HUB_OFFLINE"):
            monkeypatch.delenv(name, raising=False)
        yield hub
