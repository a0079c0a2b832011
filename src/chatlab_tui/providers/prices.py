"""What a model costs: the config's price first, then the price list that genai-prices bundles."""

from collections.abc import Callable
from typing import NamedTuple

from chatlab_tui.config import api_keys
from chatlab_tui.config.config import Config, Price
from chatlab_tui.core.cast import split_model
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.usage import Usage
from chatlab_tui.providers.http.addresses import base_url, on_this_machine
from chatlab_tui.providers.loading import importing
from chatlab_tui.providers.registry import kind_of

# Their names in genai-prices. It is always told which, or it would give a local model a hosted price.
_LISTS_BY_NAME = {"openrouter": "openrouter", "groq": "groq", "xai": "x-ai", "deepseek": "deepseek"}
_SEND_BILLS = ("openrouter", "xai")


class Tariff(NamedTuple):
    price: Callable[[Usage], float | None]
    context_window: int | None = None  # the price list knows these too


_UNKNOWN = Tariff(lambda usage: None)
_FREE = Tariff(lambda usage: 0.0)


def find_tariff(config: Config, model: str) -> Tariff:
    """Slow the first time, so call it off the event loop."""
    name, model_id = split_model(model)
    provider = config.all_providers[name]
    if price_list := kind_of(provider).price_list or _LISTS_BY_NAME.get(name):
        tariff = _listed(price_list, model_id.removeprefix("models/"))
    elif _runs_here(config, name) and not is_ollama_cloud(model_id):
        tariff = _FREE
    else:
        tariff = _UNKNOWN
    if own := config.prices.get(model):
        return tariff._replace(price=lambda usage: _at_rates(own, usage))
    return tariff


def bills_unseen(config: Config, name: str) -> bool:
    """Whether this provider is a paid service that does not say what a request has cost."""
    provider = config.all_providers[name]
    is_vendor = bool(kind_of(provider).price_list) or name in _LISTS_BY_NAME
    return is_vendor and name not in _SEND_BILLS and not on_this_machine(base_url(name, provider))


def is_ollama_cloud(model_id: str) -> bool:
    """A local Ollama passes these models on to a paid service."""
    return model_id.endswith((":cloud", "-cloud"))


def _runs_here(config: Config, name: str) -> bool:
    """A server on this machine that wants a key may well be a proxy for a paid one."""
    provider = config.all_providers[name]
    if provider.kind == "local":
        return True
    try:
        keyless = not provider.api_key_env and api_keys.key_source(name, provider) is None
    except InputError:  # a damaged key file, which connecting reports
        return False
    return keyless and on_this_machine(base_url(name, provider))


def _at_rates(rates: Price, usage: Usage) -> float:
    uncached = max(0, usage.input - usage.cached - usage.cache_write)
    cached_rate = rates.input if rates.cached is None else rates.cached
    cache_write_rate = rates.input if rates.cache_write is None else rates.cache_write
    millionths = (
        uncached * rates.input
        + usage.cached * cached_rate
        + usage.cache_write * cache_write_rate
        + usage.output * rates.output
        + usage.searches * rates.search * 1000  # that rate is for a thousand, and the others for a million
    )
    return millionths / 1e6


def _listed(price_list: str, model_id: str) -> Tariff:
    with importing():
        import genai_prices

    def calculate(usage: Usage) -> genai_prices.types.PriceCalculation:
        searches = {"web_searches": usage.searches} if usage.searches else {}
        counts = genai_prices.Usage(
            input_tokens=max(usage.input, usage.cached + usage.cache_write),
            output_tokens=usage.output,
            cache_read_tokens=usage.cached,
            cache_write_tokens=usage.cache_write,
            **searches,
        )
        return genai_prices.calc_price(counts, model_id, provider_id=price_list)

    def price(usage: Usage) -> float | None:
        try:
            return float(calculate(usage).total_price)
        except ValueError:  # counts that this model's rates cannot take
            return None

    try:
        sample = calculate(Usage(1000, 1000))
    except (LookupError, ValueError):
        return _UNKNOWN
    # An entry with no rates adds up to zero, but only OpenRouter's free models say that they are free.
    known = sample.total_price > 0 or model_id.endswith(":free")
    return Tariff(price if known else _UNKNOWN.price, sample.model.context_window)
