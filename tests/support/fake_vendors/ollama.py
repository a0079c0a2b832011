"""What makes the compatible server behave as Ollama does, once a test has given it models."""

import json

from tests.support.fake_vendors.script import Page, count_tokens


class Ollama:
    def __init__(self):
        self.contexts = {}  # by model, with its tag: the size that it is loaded with
        self.loaded = {}  # the same, for those that are loaded now
        self.dropped = 0  # requests whose start it has dropped

    def answer(self, method, path, content):
        """Its own API."""
        if self.contexts and (method, path) == ("GET", "api/ps"):
            models = [{"name": name, "model": name, "context_length": n} for name, n in self.loaded.items()]
            return Page(json.dumps({"models": models}))
        if (method, path) == ("POST", "api/generate") and self._load(json.loads(content)["model"]):
            return Page(json.dumps({"response": "", "done": True, "done_reason": "load"}))
        return Page("404 page not found", 404)

    def cut(self, request):
        """Drops the oldest messages until the rest fit, and then the start of the last one."""
        size = self._load(request.model)
        if not size or request.tokens <= size:
            return
        self.dropped += 1
        while request.tokens > size and len(request.messages) > 1:
            del request.messages[0]
        if request.tokens > size:
            role, text = request.messages[0]
            request.messages[0] = (role, text[-4 * (size - count_tokens(request.system) - 3) :])

    def _load(self, model):
        name = model if ":" in model else f"{model}:latest"
        if name not in self.contexts:
            return None
        self.loaded[name] = self.contexts[name]
        return self.contexts[name]
