"""What the words mean in which servers report how a reply ended, and at what rates it is billed.

Routers pass on each other's words, and new ones keep coming, so all dialects read them by their parts.
"""

import re

from chatlab_tui.core.requests import Finish, FinishKind
from chatlab_tui.providers.http.faults import quoted

_PARTS: dict[FinishKind, str] = {
    "refused": "refus|filter|sensitive|safety|guardrail|toxic|recitation|block|prohibited|moderat|polic"
    "|censor|violat|armor|escalation|pup_limited|spii|^language$|declin|reject|flagged|unsafe|harm|denied|illegal"
    "|blacklist|copyright|nsfw|inappropriate|forbid|banned|abus|risk",
    "truncated": "length|max.*(token|output|time)|(token|output|time).?limit|^limit$|context|truncat|repetit"
    "|continuation|pause_turn|out_of_(?!memory)|too_(long|large|many_tokens)|max_?len|(?<!deadline_)exceed|overflow|cut_?off",
    "interrupted": "abort|cancel|time.?out|timed.?out|deadline|network|overload|insufficient|exhaust"
    "|interrupt|disconnect|unavailable|preempt|evict|killed|terminated"
    "|incomplete|unloaded|shutdown|rate.?limit|too_many_req|quota|busy|capacity|^oom$|memory|throttl"
    "|connection|closed|partial|unfinished|expired|dropped|broken|reset|stall|halted|unsuccess",
    "failed": "error|fail|tool|function|malformed|invalid|exception|unexpected|crash|missing",
}
_KINDS = {kind: re.compile(parts, re.IGNORECASE) for kind, parts in _PARTS.items()}
_ORDINARY = re.compile(r"stop|end_turn|stop_sequence", re.IGNORECASE)
_USUAL_RATES = re.compile(r"auto|default|standard(_only)?|on_demand|(\w+_)?unspecified", re.IGNORECASE)


def finish(*reasons: str | None, otherwise: FinishKind, explanation: str = "") -> Finish:
    """By the first reason that names a trouble. `otherwise` is what an unknown word means in this API."""
    given = [quoted(reason, 60) for reason in reasons if reason]
    for reason in given:
        for kind, parts in _KINDS.items():
            if parts.search(reason):
                return Finish(kind, reason, quoted(explanation))
    return Finish("complete" if _ORDINARY.fullmatch(given[0]) else otherwise, given[0], quoted(explanation))


def has_own_rates(*tiers: object) -> bool:
    """Whether any of these service tiers or speeds is one that price lists do not cover."""
    return any(isinstance(tier, str) and tier and not _USUAL_RATES.fullmatch(tier) for tier in tiers)
