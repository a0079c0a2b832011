"""One request to a model: what has come back so far, and what it amounts to."""

import time

from msgspec.structs import replace

from chatlab_tui.core.cast import Setup, Speaker
from chatlab_tui.core.messages import Status
from chatlab_tui.core.prompts.views import labels
from chatlab_tui.core.recipes import Recipe
from chatlab_tui.core.replies.call import estimated_usage
from chatlab_tui.core.replies.cleaning import Cleaned, Cleaner, LabelForm
from chatlab_tui.core.requests import Delta, Finish, Request
from chatlab_tui.core.usage import Usage
from chatlab_tui.text import well_formed


class Attempt:
    def __init__(self, request: Request, recipe: Recipe, agent: Speaker, setup: Setup) -> None:
        self.request = request
        self.finish: Finish | None = None
        self.reported: Usage | None = None
        self.size = 0
        self.started = time.monotonic()
        self.first_token_seconds: float | None = None
        self._recipe = recipe
        self._raw: list[str] = []
        self._reasoning: list[str] = []
        shown: LabelForm = "none" if recipe.view == "direct" else "bare" if recipe.playscript else "brackets"
        others = [name for speaker_id, name in labels(setup).items() if speaker_id != agent.id]
        self._cleaner = Cleaner(agent.name, others, shown)

    def take(self, delta: Delta) -> None:
        if not self.size and (delta.text or delta.reasoning):
            self.first_token_seconds = round(time.monotonic() - self.started, 3)
        self.size += len(delta.text) + len(delta.reasoning)
        if delta.text:
            self._raw.append(delta.text)
            self._cleaner.feed(delta.text)
        if delta.reasoning:
            self._reasoning.append(delta.reasoning)

    def writing_seconds(self) -> float:
        first = self.first_token_seconds
        return 0 if first is None else max(0, time.monotonic() - self.started - first)

    @property
    def recipe(self) -> Recipe:
        """Hashed on first use, which is after the request has left."""
        if not self._recipe.digest:
            self._recipe = replace(self._recipe, digest=self.request.digest())
        return self._recipe

    @property
    def raw(self) -> str:
        return _joined(self._raw)

    def cleaned(self, final: bool) -> Cleaned:
        result = self._cleaner.result(final)
        reasoning = "\n".join(filter(None, (_joined(self._reasoning).strip(), result.reasoning)))
        return replace(result, reasoning=reasoning)

    def usage(self) -> Usage | None:
        """None if nothing shows that the server did any work."""
        if self.reported and self.finish:
            return self.reported
        if self.reported or self.size or self.finish:
            return estimated_usage(self.request, self.raw + _joined(self._reasoning), self.reported)
        return None

    def classify(self, name: str) -> tuple[Status, str, bool]:
        """For a stream that ended by itself: its status, a notice, and whether asking again may help."""
        cleaned, finish = self.cleaned(final=True), self.finish
        if finish is None:
            if not self.size:
                return "failed", f"{name}: the server ended its answer without sending anything.", False
            return "interrupted", f"{name}: the reply broke off, with no finish reason.", False
        if finish.kind == "refused":
            return "refused", f"{name}: the model or its vendor declined ({finish.reason}).", False
        if finish.kind == "failed":
            return "failed", f"{name}: the model ended abnormally ({finish.reason}).", False
        if cleaned.text:
            return finish.kind, "", False
        if cleaned.cut_at:
            advice = 'The raw reply is kept. Small models do better with the view "direct".'
            return "failed", f"{name} spoke only for {cleaned.cut_at}. {advice}", True
        if finish.kind == "truncated":
            cause = "on reasoning" if cleaned.reasoning else "before writing anything"
            return "truncated", f"{name} spent the output limit {cause}. Raise max_tokens.", False
        if cleaned.reasoning:
            return "failed", f"{name} wrote only reasoning, and no reply.", True
        return "failed", f"{name} wrote {'only a name' if self.raw.strip() else 'an empty reply'}.", True


def _joined(parts: list[str]) -> str:
    parts[:] = ["".join(parts)]
    return well_formed(parts[0])
