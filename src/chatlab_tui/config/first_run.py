"""Keeping what was chosen on the welcome screen: a server's address and a model to fall back on."""

import os
import re
from urllib.parse import urlsplit

import msgspec
from msgspec.structs import replace

from chatlab_tui import paths
from chatlab_tui.config.checks import check_url
from chatlab_tui.config.config import Config
from chatlab_tui.config.providers import Provider
from chatlab_tui.config.toml_files import write_toml
from chatlab_tui.core.errors import InputError

_EXPLANATION = "A vendor's key outranks fallback_model. To use this model always, rename it default_model."
_ADDRESS = re.compile(
    r"""
    https?://
    | (?: localhost | [\d.]{7,} | \[[\da-f:]+\]  # this machine, or an IP address
        | [\w.-]+:\d{2,5}                        # any other name needs a port, or it may be a model's
      )
      (?: :\d+ )? (?: / | $ )
    """,
    re.IGNORECASE | re.VERBOSE,
)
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
    """Returns the provider whose keys look like this one, if any."""
    for name, shape in _KEY_SHAPES.items():
        if re.fullmatch(shape, key):
            return name
    return None


def looks_like_address(text: str) -> bool:
    return bool(_ADDRESS.match(text))


def with_server(config: Config, address: str) -> tuple[Config, str]:
    """Returns `config` with a compatible server at this address, and that provider's name."""
    url = _base_url(address)
    known = config.all_providers
    for name, provider in known.items():
        if provider.base_url == url:
            return config, name
    name = "server"
    number = 1
    while name in known:
        number += 1
        name = f"server{number}"
    added = {name: Provider(kind="compatible", base_url=url)}
    return replace(config, providers=config.providers | added), name


def _base_url(address: str) -> str:
    """People leave out the scheme and /v1, or paste the whole address of a request."""
    if "://" not in address:
        address = f"http://{address}"
    url, question_mark, query = address.partition("?")
    url = url.rstrip("/").removesuffix("/chat/completions")
    try:
        check_url(url)
    except InputError:
        raise InputError("That is not an address. Write it like this: localhost:8000") from None
    if not urlsplit(url).path:
        url += "/v1"
    return url + question_mark + query


def remember(config: Config) -> bool:
    """Writes the fallback model and the providers as a new config. Returns False if the user has one."""
    path = paths.config_file()
    if os.path.lexists(path):
        return False
    chosen = {"fallback_model": config.fallback_model, "providers": msgspec.to_builtins(config.providers)}
    write_toml(path, {key: value for key, value in chosen.items() if value}, comment=_EXPLANATION)
    return True
