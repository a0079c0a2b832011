"""Telling the user of models that a cost limit cannot count."""

from collections.abc import Iterable
from contextlib import suppress

from chatlab_tui.core.errors import ProviderError
from chatlab_tui.core.requests import Models
from chatlab_tui.core.usage import CostLimit


async def unpriced_warnings(models: Models, names: Iterable[str], limit: CostLimit) -> list[str]:
    """Name the models that the limit cannot count.

    The default ceiling passes over those that may well be free, such as a server on the user's network.
    """
    if not limit.is_set:
        return []
    warnings = []
    for model in sorted(set(names) - {""}):
        with suppress(ProviderError):  # a reply will say what is wrong
            profile = await models.profile(model)
            if profile.uncounted or (not profile.priced and limit.source != "default"):
                warnings.append(
                    f"The cost limit cannot count {model}: its price is unknown. Add it to [prices]."
                )
    return warnings
