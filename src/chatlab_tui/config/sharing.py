"""What a shared file may not do: point a request anywhere, name a file or a tool, or add to a bill."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from chatlab_tui.config.config import Config
from chatlab_tui.core.cast import split_model
from chatlab_tui.core.errors import InputError
from chatlab_tui.text.patterns import lazy_pattern

_HUB_MODEL = lazy_pattern(r"\w[\w.-]*/\w[\w.-]*(:\w[\w./-]*\.gguf)?")
_SECRET_FIELD = lazy_pattern(
    r"(api_?key|authorization|secret|password|_(url|path|file)|^(url|path|file))$", re.I
)
# Request fields, without case or underscores, that only shape the sampling or the reasoning.
_HARMLESS = lazy_pattern(
    "temperature|top[pka]|minp|typical(p)?|tfsz|topnsigma|seed|randomseed|minkeep|samplers|mirostat(tau|eta|mode)?"
    "|(frequency|presence|repeat|repetition|length)penalty|repeatlastn|dynatemp(range|exponent)"
    "|dry(multiplier|base|allowedlength|penaltylastn|sequencebreakers)|xtc(probability|threshold)"
    "|stop(sequences|tokenids)?|logitbias|max(completion|output|new)?tokens|mintokens|n(um)?predict|verbosity"
    "|grammar|format|response(format|mimetype|schema|jsonschema)|jsonschema|guided(choice|json|regex|grammar)"
    "|(reasoning)?effort|reasoning(format|budget)|include(reasoning|thoughts)|think|enablethinking"
    "|thinking(budget|level)|budgettokens|type|display|enabled|exclude|summary|clearthinking"
)
# These hold further fields.
_TABLES = lazy_pattern("generationconfig|thinking(config)?|reasoning|outputconfig|chattemplatekwargs|options")


def _needing_leave(extra: dict[str, Any], config: Config) -> Iterator[str]:
    for key, value in extra.items():
        plain = key.replace("_", "").lower()
        if key in config.allow_extra or _HARMLESS.fullmatch(plain):
            continue
        if not _TABLES.fullmatch(plain):
            yield key
        elif isinstance(value, dict):
            yield from _needing_leave(value, config)


def check_leave(extra: dict[str, Any], config: Config) -> None:
    """Any other field may add tools, multiply the cost or have the vendor store the conversation."""
    foreign = {k: v for k, v in extra.items() if all(a.extra.get(k) != v for a in config.agents)}
    if keys := ", ".join(json.dumps(key) for key in _needing_leave(foreign, config)):
        raise InputError(
            f"a shared file may set only sampling and reasoning options, and this sets {keys}. "
            f"If you trust it, put this at the top of your config: allow_extra = [{keys}]"
        )


def check_shared_extra(value: object, depth: int = 0) -> None:
    """A file from someone else may tune a request, but not point it anywhere."""
    if depth > 20:
        raise InputError("is nested too deeply.")
    if isinstance(value, str) and "://" in value:
        raise InputError("a shared file cannot name a URL. Put this agent in your config.")
    if isinstance(value, dict):
        for key in filter(_SECRET_FIELD.search, value):
            raise InputError(f'a shared file cannot set "{key}". Put this agent in your config.')
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        check_shared_extra(item, depth + 1)


def names_a_file(model: str, config: Config) -> bool:
    """Whether this is the embedded provider with a path, which only the user may give."""
    name, model_id = split_model(model)
    provider = config.all_providers.get(name)
    return provider is not None and provider.kind == "local" and not is_on_hub(model_id)


def is_on_hub(model_id: str) -> bool:
    """Whether an embedded model's id is a place on Hugging Face, and not a path."""
    shaped = _HUB_MODEL.fullmatch(model_id) and ".." not in model_id
    return bool(shaped) and not model_id.partition(":")[0].lower().endswith(".gguf")


def check_tools_allowed(names: Sequence[str], config: Config) -> None:
    _check_allowed(list(dict.fromkeys(names)), "the tool", config)


def check_shared_program(model: str, config: Config) -> None:
    provider = config.providers.get(name := split_model(model)[0])
    if provider and provider.is_program:
        _check_allowed([name], "the program", config)


def _check_allowed(names: Sequence[str], what: str, config: Config) -> None:
    if lacking := [name for name in names if name not in config.allow_tools]:
        flags, listed = " ".join(f"--allow {name}" for name in lacking), json.dumps(lacking)
        raise InputError(
            f"{what}{'s' * (len(lacking) > 1)} {', '.join(lacking)} may be used only with your leave. "
            f"If you trust this, add {flags}, or put this at the top of your config: allow_tools = {listed}"
        )


def shared_model(name: str, config: Config) -> str:
    """Return the model that a shared file names, directly or by an alias, if it may name that model."""
    model = config.model_named(name)
    check_shared_model(model, config)
    return model


def check_shared_model(model: str, config: Config) -> None:
    config.check_model(model)
    check_shared_program(model, config)
    if names_a_file(model, config) and model not in config.reachable_models():
        raise InputError("a scenario cannot name a model file. Remove it, and give the path with --model.")
