"""What a file from someone else may not do: point a request anywhere, or name a file."""

import re

from chatlab_tui.config.config import Config
from chatlab_tui.core.cast import split_model
from chatlab_tui.core.errors import InputError

_HUB_MODEL = re.compile(r"\w[\w.-]*/\w[\w.-]*(:\w[\w./-]*\.gguf)?")
_SECRET_FIELD = re.compile(
    r"(api_?key|authorization|secret|password|_(url|path|file)|^(url|path|file))$", re.I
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


def check_shared_model(model: str, config: Config) -> None:
    config.check_model(model)
    if names_a_file(model, config) and model not in config.reachable_models():
        raise InputError("a scenario cannot name a model file. Remove it, and give the path with --model.")
