"""Telling whether a request is billed at the rates that price lists give."""

import re

_USUAL_RATES = re.compile(r"auto|default|standard(_only)?|on_demand|(\w+_)?unspecified", re.IGNORECASE)


def has_own_rates(*tiers: object) -> bool:
    """Returns whether any of these service tiers or speeds is one that price lists do not cover."""
    named = [tier for tier in tiers if isinstance(tier, str) and tier]
    return any(not _USUAL_RATES.fullmatch(tier) for tier in named)
