"""The kinds of provider that a config can name. Importing this loads none of them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from chatlab_tui.config.providers import Provider
from chatlab_tui.providers.loading import importing

if TYPE_CHECKING:
    from chatlab_tui.providers.endpoints.base import Endpoint
    from chatlab_tui.providers.vendor import Vendor


class Kind(NamedTuple):
    connect: "Callable[[str, Provider], Vendor]"  # called in a thread, so it may import an SDK
    price_list: str = ""  # its name in genai-prices


def _openai(name: str, provider: Provider) -> "Vendor":
    with importing():
        from chatlab_tui.providers.dialects.chat_completions import OPENAI
        from chatlab_tui.providers.endpoints.openai import OpenAIEndpoint
        from chatlab_tui.providers.remote import RemoteVendor
    return RemoteVendor(OPENAI, OpenAIEndpoint(name, provider))


def _anthropic(name: str, provider: Provider) -> "Vendor":
    with importing():
        from chatlab_tui.providers.dialects.anthropic import MESSAGES
        from chatlab_tui.providers.endpoints.anthropic import AnthropicEndpoint
        from chatlab_tui.providers.remote import RemoteVendor
    return RemoteVendor(MESSAGES, AnthropicEndpoint(name, provider))


def _gemini(name: str, provider: Provider) -> "Vendor":
    with importing():
        from chatlab_tui.providers.dialects.gemini import GENERATE_CONTENT
        from chatlab_tui.providers.endpoints.gemini import GeminiEndpoint
        from chatlab_tui.providers.remote import RemoteVendor
    return RemoteVendor(GENERATE_CONTENT, GeminiEndpoint(name, provider))


def _on_cloud(name: str, provider: Provider) -> "Vendor":
    with importing():
        from chatlab_tui.providers.dialects import anthropic, chat_completions, gemini
        from chatlab_tui.providers.remote import RemoteVendor

        endpoint: type[Endpoint]
        if provider.kind == "openai":
            from chatlab_tui.providers.endpoints.cloud_openai import OpenAICloudEndpoint

            dialect = chat_completions.OPENAI
            endpoint = OpenAICloudEndpoint
        elif provider.kind == "anthropic":
            from chatlab_tui.providers.endpoints.cloud_anthropic import AnthropicCloudEndpoint

            dialect = anthropic.BY_CLOUD.get(provider.cloud or "", anthropic.MESSAGES)
            endpoint = AnthropicCloudEndpoint
        else:
            from chatlab_tui.providers.endpoints.cloud_gemini import GeminiCloudEndpoint

            dialect = gemini.GENERATE_CONTENT
            endpoint = GeminiCloudEndpoint
    return RemoteVendor(dialect, endpoint(name, provider))


def _command(name: str, provider: Provider) -> "Vendor":
    with importing():
        from chatlab_tui.providers.programs.command import CommandVendor
    return CommandVendor(name, provider)


def _acp(name: str, provider: Provider) -> "Vendor":
    with importing():
        from chatlab_tui.providers.programs.acp_vendor import AcpVendor
    return AcpVendor(name, provider)


def _compatible(name: str, provider: Provider) -> "Vendor":
    with importing():
        from chatlab_tui.providers.remote import compatible_vendor
    return compatible_vendor(name, provider)


def _embedded(name: str, provider: Provider) -> "Vendor":
    with importing():
        from chatlab_tui.providers.embedded.vendor import Embedded
    return Embedded(name, provider)


KINDS = {
    "openai": Kind(_openai, "openai"),
    "anthropic": Kind(_anthropic, "anthropic"),
    "gemini": Kind(_gemini, "google"),
    "compatible": Kind(_compatible),
    "local": Kind(_embedded),
    "command": Kind(_command),
    "acp": Kind(_acp),
}
_ON_CLOUDS = {
    "azure": Kind(_on_cloud, "azure"),
    "bedrock": Kind(_on_cloud, "aws"),
    "vertex": Kind(_on_cloud, "google"),
}


def kind_of(provider: Provider) -> Kind:
    return _ON_CLOUDS[provider.cloud] if provider.cloud else KINDS[provider.kind or ""]
