"""OpenAI, through Chat Completions, which unlike Responses stores nothing by default."""

import re

from chatlab_tui.config import api_keys
from chatlab_tui.config.providers import Provider
from chatlab_tui.core.catalog import ModelInfo
from chatlab_tui.core.requests import Request
from chatlab_tui.providers.dialects.chat_completions import ChatCompletions
from chatlab_tui.providers.http.addresses import checked_url
from chatlab_tui.providers.http.vendor import Body

# The list does not say what a model is for.
_NOT_FOR_CHAT = re.compile(r"\b(embedding|tts|whisper|transcribe|dall-e|image|moderation|realtime|sora)\b")


def connect(name: str, provider: Provider) -> "OpenAI":
    return OpenAI(name, checked_url(name, provider), api_keys.find_key(name, provider), provider)


class OpenAI(ChatCompletions):
    def body(self, model_id: str, request: Request) -> Body:
        return super().body(model_id, request) | {
            "max_tokens": None,
            "max_completion_tokens": request.settings.max_tokens,
            "prompt_cache_key": request.cache_key or None,
        }

    async def list_models(self) -> list[ModelInfo]:
        return [model for model in await super().list_models() if not _NOT_FOR_CHAT.search(model.id)]
