"""Keeping what was chosen on the welcome screen: a server's address and a default model."""

import os
import re
from itertools import count
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from chatlab_tui import paths
from chatlab_tui.config.config import Config, check_url
from chatlab_tui.config.providers import Provider
from chatlab_tui.config.toml_files import write_toml
from chatlab_tui.core.errors import InputError

_ADDRESS = re.compile(r"https?://|(localhost|[\d.]{7,}|\[[\da-f:]+\]|[\w.-]+:\d{2,5})(:\d+)?(/|$)", re.I)
_KEY_SHAPES = {
    "anthropic": "sk-ant-.+",
    "openrouter": "sk-or-.+",
    "deepseek": "sk-[0-9a-f]{32}",
    "openai": "sk-.+",
    "gemini": "AIza.+",
    "groq": "gsk_.+",
    "xai": "xai-.+",
}


def issuer_of(key: str) -> str | None:
    return next((name for name, shape in _KEY_SHAPES.items() if re.fullmatch(shape, key)), None)


def looks_like_address(text: str) -> bool:
    return bool(_ADDRESS.match(text))


def with_server(config: Config, address: str) -> tuple[Config, str]:
    """`config` with a compatible server at an address as people type it, and that provider's name."""
    url, mark, query = (address if "://" in address else f"http://{address}").partition("?")
    url = url.rstrip("/").removesuffix("/chat/completions")
    try:
        check_url(url)
    except InputError:
        raise InputError("That is not an address. Write it like this: localhost:8000") from None
    url += ("" if urlsplit(url).path else "/v1") + mark + query
    known = config.all_providers
    for name, provider in known.items():
        if provider.base_url == url:
            return config, name
    name = next(name for n in count(1) if (name := f"server{n if n > 1 else ''}") not in known)
    return replace(
        config, providers=config.providers | {name: Provider(kind="compatible", base_url=url)}
    ), name


def remember(config: Config) -> bool:
    """Write the default model and the providers as a new config. False if there is one: it is the user's."""
    if os.path.lexists(path := paths.config_file()):
        return False
    chosen = {"default_model": config.default_model, "providers": msgspec.to_builtins(config.providers)}
    write_toml(path, {key: value for key, value in chosen.items() if value})
    return True
