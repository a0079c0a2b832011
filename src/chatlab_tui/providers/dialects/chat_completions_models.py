"""The lists of models of OpenAI and of compatible servers, each of which adds fields of its own."""

import re
from typing import Any

from msgspec import Struct

from chatlab_tui.core.attachments import MediaKind
from chatlab_tui.core.requests import ModelInfo
from chatlab_tui.providers.dialects.base import decode

# OpenAI's list does not say what a model is for.
_NOT_FOR_CHAT = re.compile(r"\b(embedding|tts|whisper|transcribe|dall-e|image|moderation|realtime|sora)\b")
_MODALITIES: dict[MediaKind, str] = {"image": "image", "pdf": "file"}


def models_page(data: bytes) -> tuple[list[ModelInfo], str]:
    is_bare_list = data.startswith(b"[")
    page = _Page(decode(data, list[_Model])) if is_bare_list else decode(data, _Page)
    models = [model.info() for model in page.data or ()]
    cursor = models[-1].id if page.has_more and models else ""
    return models, cursor


def openai_models_page(data: bytes) -> tuple[list[ModelInfo], str]:
    models, cursor = models_page(data)
    return [model for model in models if not _NOT_FOR_CHAT.search(model.id)], cursor


class _Model(Struct):
    id: str
    shutdown_date: str | None = None
    expiration_date: str | None = None  # OpenRouter
    max_model_len: int | None = None  # vLLM
    context_length: int | None = None  # OpenRouter
    context_window: int | None = None  # Groq
    meta: dict[str, Any] | None = None  # llama.cpp
    architecture: Any = None  # OpenRouter

    def info(self) -> ModelInfo:
        shutdown = self.shutdown_date or self.expiration_date or ""
        return ModelInfo(self.id, self._window(), shutdown[:10], media=self._media())

    def _window(self) -> int | None:
        meta = self.meta or {}
        size = self.max_model_len or self.context_length or self.context_window or meta.get("n_ctx")
        return size if isinstance(size, int) and size > 0 else None

    def _media(self) -> tuple[MediaKind, ...] | None:
        if not isinstance(self.architecture, dict):
            return None
        modalities = self.architecture.get("input_modalities")
        if not isinstance(modalities, list):
            return None
        return tuple(kind for kind, word in _MODALITIES.items() if word in modalities)


class _Page(Struct):
    data: list[_Model] | None  # Ollama's is null until a model is pulled
    has_more: bool = False
