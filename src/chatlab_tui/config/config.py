"""The user's config file."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from chatlab_tui import paths
from chatlab_tui.config import api_keys, secrets
from chatlab_tui.config.agents import AgentSpec, with_agents
from chatlab_tui.config.old_first_run import is_old_first_choice
from chatlab_tui.config.programs import ToolServer, check_command, note_secrets_in
from chatlab_tui.config.providers import BUILT_IN, DEFAULT_AGENT_NAMES, DEFAULT_MODELS, Provider
from chatlab_tui.config.toml_files import located, read_toml, typed
from chatlab_tui.core.cast import Amount, Rules, Setup, split_model
from chatlab_tui.core.errors import InputError, did_you_mean
from chatlab_tui.core.tool_types import FILES, WEB

_CLOUDS = {
    "azure": ("openai", "anthropic"),
    "bedrock": ("openai", "anthropic"),
    "vertex": ("gemini", "anthropic"),
}
_KINDS_BY_KEY = {
    "api": ("openai", "compatible"),
    "command": ("command", "acp"),
    "env": ("command", "acp"),
    "allow": ("acp",),
    "mode": ("acp",),
}


class User(Struct, frozen=True):
    name: str = "User"


class Price(Struct, frozen=True):
    """Dollars for a million tokens."""

    input: Amount
    output: Amount
    cached: Amount | None = None
    cache_write: Amount | None = None
    search: Amount = 10  # for a thousand searches of the web


class Interface(Struct, frozen=True):
    theme: Literal["dark", "light", "terminal"] = "dark"
    mouse: bool = True
    enter_sends: bool = True
    on_hangup: Literal["continue", "stop"] = "continue"


class Config(Struct, frozen=True, kw_only=True):
    default_model: str = ""  # for agents that name none
    fallback_model: str = ""  # the same, but only while there is no other model and no vendor's key
    # Dollars for one job, which no file can lift. None stands for the default, and `inf` for no ceiling.
    cost_ceiling: Annotated[float, Meta(ge=0)] | None = None
    allow_extra: tuple[str, ...] = ()  # request fields that shared files may set, beyond the harmless ones
    allow_tools: tuple[str, ...] = ()  # the tools and programs that shared files may name
    user: User = User()
    tools: dict[str, ToolServer] = {}
    providers: dict[str, Provider] = {}
    agents: tuple[AgentSpec, ...] = ()
    run: Rules = Rules()
    prices: dict[str, Price] = {}  # by provider/id
    ui: Interface = Interface()
    keys: dict[str, str | tuple[str, ...]] = {}  # by action

    @property
    def all_providers(self) -> dict[str, Provider]:
        """The built-in providers and the user's. Each has its `kind` set."""
        return BUILT_IN | {name: _completed(name, provider) for name, provider in self.providers.items()}

    def note_secrets(self) -> None:
        """Have each credential that this config or the environment holds withheld and redacted."""
        secrets.note_environment()
        api_keys.note_keys(self.all_providers)
        for provider in self.providers.values():
            note_secrets_in(provider.env or {})
        for server in self.tools.values():
            note_secrets_in(server.env | server.headers)

    def function_of(self, model: str) -> str:
        """The NAME of python/NAME, unless the user has a provider called "python"."""
        return (
            model[len("python/") :] if model.startswith("python/") and "python" not in self.providers else ""
        )

    def check_model(self, model: str) -> None:
        name, known = split_model(model)[0], self.all_providers
        if name not in known and not self.function_of(model):
            raise InputError(
                f'There is no provider called "{name}". {did_you_mean(name, known)} '
                f"A new one needs a [providers.{name}] table in {paths.config_file()}."
            )

    def check_tools(self, names: Iterable[str], also: Iterable[str] = ()) -> None:
        known = [FILES, WEB, *self.tools, *also]
        for name in names:
            if name not in known:
                raise InputError(
                    f'There is no tool called "{name}". {did_you_mean(name, known)} '
                    f"A new one needs a [tools.{name}] table in {paths.config_file()}."
                )

    def check_allowed(self, names: Iterable[str]) -> None:
        self.check_tools(names, also=(name for name, p in self.providers.items() if p.is_program))

    def vendors_with_keys(self) -> list[str]:
        providers = self.all_providers
        return [name for name in DEFAULT_MODELS if api_keys.key_source(name, providers[name])]

    def reachable_models(self) -> list[str]:
        """Models for the agents that name none, as far as can be told without a request."""
        if self.default_model:
            return [self.default_model]
        configured = list(dict.fromkeys(agent.model for agent in self.agents if agent.model))
        if configured:
            return configured
        if vendors := self.vendors_with_keys():
            return [f"{name}/{DEFAULT_MODELS[name]}" for name in vendors]
        return [self.fallback_model] if self.fallback_model else []

    def default_agents(self) -> tuple[AgentSpec, ...]:
        """The cast of a new conversation."""
        if self.agents:
            return self.agents
        if self.default_model or (self.fallback_model and not self.vendors_with_keys()):
            return (AgentSpec(name="Assistant"),)
        return tuple(
            AgentSpec(name=DEFAULT_AGENT_NAMES[name], model=f"{name}/{DEFAULT_MODELS[name]}")
            for name in self.vendors_with_keys()
        )


def _completed(name: str, provider: Provider) -> Provider:
    """A table with a built-in name adjusts that provider, unless it gives another kind."""
    built_in = BUILT_IN.get(name)
    if built_in is None or provider.kind not in (None, built_in.kind):
        return provider
    given = {key: value for key, value in asdict(provider).items() if value is not None}
    return replace(built_in, **given)


def check_url(url: str, key: str = "base_url") -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid or url != url.strip():
        raise InputError(f'{key} must be a URL such as "http://localhost:8080/v1".')


def _check_provider(name: str, provider: Provider, kinds: Collection[str]) -> None:
    if "/" in name:
        raise InputError("a provider's name cannot hold a slash.")
    if provider.kind is None:
        raise InputError('the key "kind" is missing. For most servers, add: kind = "compatible"')
    if provider.kind not in kinds:
        raise InputError(f'kind: "{provider.kind}" is not known. {did_you_mean(provider.kind, kinds)}')
    if provider.base_url is not None:
        check_url(provider.base_url)
    elif provider.kind == "compatible":
        raise InputError('the key "base_url" is missing. Add one such as "http://localhost:8080/v1".')
    for key, its_kinds in _KINDS_BY_KEY.items():
        if getattr(provider, key) is not None and provider.kind not in its_kinds:
            raise InputError(f'"{key}" is only for the kind {" or ".join(its_kinds)}.')
    if provider.is_program:
        check_command(provider.command or ())
    _check_cloud(name, provider)
    variable = provider.api_key_env
    if variable is not None and not variable.isidentifier():
        # The value is not quoted: it is most likely the key itself.
        raise InputError("api_key_env takes the name of an environment variable, not the key.")


def _check_cloud(name: str, provider: Provider) -> None:
    if not (cloud := provider.cloud):
        if provider.region or provider.project:
            raise InputError('the key "cloud" is missing, which "region" and "project" are for.')
        return
    if name in BUILT_IN:  # whose key would go to the cloud
        raise InputError(f"a provider on a cloud needs a name of its own, such as [providers.{cloud}].")
    if provider.kind not in _CLOUDS[cloud]:
        raise InputError(f"on {cloud}, the kind is {' or '.join(_CLOUDS[cloud])}.")
    for key in {"azure": ["base_url"], "bedrock": ["region"], "vertex": ["region", "project"]}[cloud]:
        if not getattr(provider, key):
            raise InputError(f'the key "{key}" is missing, which {cloud} needs.')
    if provider.region and not re.fullmatch("[a-z0-9-]+", provider.region):
        raise InputError('region must be a name such as "us-east-1".')


def _check_server(name: str, server: ToolServer) -> None:
    if name in (FILES, WEB):
        raise InputError("that name is a built-in tool's. Choose another.")
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_-]{0,29}", name):
        raise InputError("a tool's name is a letter, and then up to 29 letters, digits, - or _.")
    if bool(server.command) == bool(server.url):
        raise InputError('give either "command", for a program, or "url", for a server that is running.')
    if server.headers if server.command else server.env:
        raise InputError('"env" goes with "command", and "headers" with "url".')
    if server.url:
        check_url(server.url, "url")
    else:
        check_command(server.command)


def load_config(path: Path, kinds: Collection[str]) -> Config:
    if not path.exists():
        return Config()
    data = read_toml(path)
    with located(path):
        config = typed(data, Config)
        for name in config.providers:
            with located(f"providers.{name}"):
                _check_provider(name, config.all_providers[name], kinds)
        for name, server in config.tools.items():
            with located(f"tools.{name}"):
                _check_server(name, server)
        with located("allow_tools"):
            config.check_allowed(config.allow_tools)
        for number, agent in enumerate(config.agents, 1):
            with located(f"agents #{number}.tools"):
                config.check_tools(agent.tools)
        with located("user.name"):
            setup = Setup(speakers=(Setup().newcomer(config.user.name, human=True),))
        with_agents(setup, config.agents)
        models = {f"agents #{n}.model": agent.model for n, agent in enumerate(config.agents, 1)}
        models |= {f"agents #{n}.memory_model": a.memory_model for n, a in enumerate(config.agents, 1)}
        models |= {"default_model": config.default_model, "run.moderator": config.run.moderator}
        models["fallback_model"] = config.fallback_model
        models["run.memory_model"] = config.run.memory_model
        for key, model in (models | {f"prices.{model}": model for model in config.prices}).items():
            if model:
                with located(key):
                    config.check_model(model.strip())
    if is_old_first_choice(path, data):
        return replace(config, default_model="", fallback_model=config.default_model)
    return config
