"""What a server's error means, and what the user can do about it.

Compatible servers and proxies pass on each other's errors, so one reading serves every vendor.
"""

import json
import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz

from chatlab_tui.config.secrets import redact
from chatlab_tui.core.errors import Fault, ProviderError
from chatlab_tui.core.replies.call import LONGEST_WAIT
from chatlab_tui.text import one_line

_QUOTED = 240  # characters of the server's own words


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_OVERFLOW = _any_of(
    r"context.?(size|length|window).?(has been )?exceed|exceed_context_size|request_too_large",
    r"(prompt|input) (is )?too long",
    r"exceed\w* (the |model's |available |max\w* |allowed )*(context|prompt|input length|model token)",
    r"maximum (context|prompt|model) length",
    r"(input|prompt) token count.{0,40}exceeds",
    r"(greater|longer) than the (model's )?context",
    r"reduce the length of the messages|range of input length",
)
_WINDOW = _any_of(
    r'"n_ctx": ?(\d{1,9})',
    r"maximum (?:context|prompt|model) length (?:is|of) (\d{1,9})",
    r"> (\d{1,9}) maximum",
    r"context limit: \d+ \+ \d+ > (\d{1,9})",
    r"(?:tokens allowed|context size) \((\d{1,9})",
    r"(?:configured limit of|context length of only) (\d{1,9})",
)
_QUOTA = _any_of(
    "insufficient_quota|billing_error|billing_hard_limit|(spend|spending|usage).(limit|cap)",
    "credit.balance|insufficient (balance|credits)|credits are depleted",
    r'"quotaId": ?"[^"]*PerDay|"quotaValue": ?"0"|limit: 0\b|per.day',
)
_BAD_KEY = _any_of("API_KEY_INVALID|invalid_api_key|(incorrect|invalid) api key|api key (not valid|expired)")
_NO_MODEL = _any_of(
    "model_not_found|model_decommissioned|not a valid model|model not (exist|found)|invalid model"
)
_DECLINED = _any_of(
    r"content_filter|content.policy|content management policy|ResponsibleAIPolicyViolation|invalid_prompt",
    r"requires moderation|flagged|data_inspection_failed|Content Exists Risk|inappropriate content",
    "usage guidelines",
)
# What a server may say of a request, and the setting that mends it.
_MENDS = {
    _any_of(
        "stream_options|include_usage"
    ): "Add stream_usage = false under [providers.{name}] in the config.",
    _any_of(
        r"system.{0,20}(role|message|prompt|instruction).{0,30}(not |un)(supported|allowed|enabled)",
        r"(not support|unsupported|invalid|unknown|unexpected).{0,40}['\"`\s]system\b",
        r"developer instruction is not enabled|roles must alternate|only user and assistant roles",
    ): "Add system_role = false under [providers.{name}] in the config.",
    _any_of(r"No endpoints.{0,80}(data policy|privacy|guardrail)"): (
        "No host of this model fits your privacy settings at OpenRouter. Change them, or the model."
    ),
    _any_of(r"No (endpoints|allowed providers)"): (
        "No host offers this model with these settings. Check its extra, or see: chatlab models {name}"
    ),
}
# Words for an optional part of a request. Servers that lack one answer with any status, 404 and 500 too.
_PARTS = {
    "pdf": _any_of(r"\bpdf|\bdocument\b|file_data|file input|(type|variant).{0,20}\bfile\b"),
    "image": _any_of(r"image|\bvision|multi.?modal|modalit|mmproj"),
}
# For errors inside a stream, which have no status of their own.
_STATUS_BY_WORD = {
    429: _any_of("rate_limit|slow_down|RESOURCE_EXHAUSTED|insufficient_quota"),
    401: _any_of("authentication_error|permission_error"),
    404: _any_of("not_found_error|Unexpected endpoint"),
    400: _any_of("invalid_request|billing_error|context_length|exceed_context|too_large"),
}


class HttpError(Exception):
    """A server's error as it came. `status` is None for one in the middle of a stream."""

    def __init__(self, status: int | None, body: bytes, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(status)
        self.status, self.body, self.headers = status, body.decode(errors="replace"), headers or {}


def quoted(text: str, limit: int = _QUOTED) -> str:
    """A server's words, made fit to show. Keys go first, so that no cut leaves half of one."""
    return one_line(redact(text), limit)


def explain(error: HttpError, name: str, url: str, model_id: str, key_fix: str) -> ProviderError:
    """`model_id` is empty where the request was for the list of models."""
    body, words = error.body, _words(error.body)
    status = error.status or _implied_status(body)
    fault, wait = _fault(status, f"{words}\n{body}"), _retry_after(error)
    if fault == "quota" and "retry-after" in error.headers and wait is not None and wait <= LONGEST_WAIT:
        fault = "rate"  # Groq's day is a sliding one, and OpenRouter holds credit back for requests in flight
    if 300 <= status < 400:
        target = quoted(error.headers.get("location", "another address").partition("?")[0], 100)
        return ProviderError("setup", f"{url} redirects to {target}. Correct the base_url of {name}.")
    problem, fix = {
        "auth": ("refused access", key_fix),
        "model": (f'has no model "{quoted(model_id, 100)}"', f"Choose one from: chatlab models {name}"),
        "quota": ("is out of quota or credit", "Check the account's billing, or choose another model."),
        "declined": ("declined the request for its content", "Reword it, or choose another model."),
        "overflow": ("found the request too long", ""),
        "rate": ("is limiting the rate of requests", "Wait a little, or slow the run."),
        "server": ("failed", "Try again later."),
        "request": ("rejected the request", "Check the agent's model and settings."),
    }[fault]
    mend = next((mend for said, mend in _MENDS.items() if said.search(f"{words}\n{body}")), None)
    if mend and fault in ("request", "model", "server"):
        fault, problem, fix = "request", "rejected the request", mend.format(name=name)
    elif fault == "model" and (not model_id or (status == 404 and "model" not in body.lower())):
        problem, fix = f"found nothing at {url}", "Check its base_url: a compatible server's ends in /v1."
    elif fault in ("rate", "server") and wait and wait > LONGEST_WAIT:
        fix = f"It asks for a wait of {min(wait / 60, 1e6):,.0f} minutes."
    detail = quoted(words)
    said = f": {detail}" + ("" if detail[-1] in ".!?…" else ".") if detail else "."
    code = f" ({error.status})" if error.status else ""
    size = _WINDOW.search(f"{words}\n{body}") if fault == "overflow" else None
    return ProviderError(
        fault,
        f"{name} {problem}{code}{said} {fix}".strip(),
        retry_after=wait,
        retry={"true": True, "false": False}.get(error.headers.get("x-should-retry", "")),
        blamed=_blamed(_without_name(words, model_id), status, fault),
        context_window=int(size[size.lastindex or 0]) if size else None,
    )


def _without_name(words: str, model_id: str) -> str:
    """A model may have "vision" in its id, or an id so short that it is part of other words."""
    return re.sub(rf"(?<!\w){re.escape(model_id)}(?!\w)", "", words)


def _blamed(words: str, status: int, fault: Fault) -> tuple[str, ...]:
    if status == 413:  # in bytes, as a proxy counts
        return tuple(_PARTS)
    named = tuple(part for part, said in _PARTS.items() if said.search(words))
    return named if fault in ("request", "model", "server") else ()


def _fault(status: int, text: str) -> Fault:
    if status in (400, 403, 422, 451) and _DECLINED.search(text):
        return "declined"
    if status == 402 or (status in (400, 403, 429) and _QUOTA.search(text)):
        return "quota"
    if status == 429:
        # OpenAI's answer to one request that is above the limit for a whole minute: waiting cannot help.
        return "overflow" if "Request too large" in text else "rate"
    if status == 413 or _OVERFLOW.search(text):
        return "overflow"
    if status < 500 and (status == 404 or _NO_MODEL.search(text)):
        return "model"
    if status in (401, 403) or _BAD_KEY.search(text):
        return "auth"
    return "server" if status >= 500 or status in (408, 409) else "request"


def _implied_status(body: str) -> int:
    if code := re.search(r'"code": ?"?([45]\d\d)\b', body):
        return int(code[1])
    return next((status for status, words in _STATUS_BY_WORD.items() if words.search(body)), 500)


def _words(body: str, depth: int = 0) -> str:
    """The message in an error's body, wherever this server puts it."""
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        if not re.match(r"\s*<(!doctype|html)", body, re.IGNORECASE):
            return body
        title = re.search("<title>([^<]*)", body, re.IGNORECASE)
        return title[1] if title else "a web page"
    while found and isinstance(found, dict | list):
        if isinstance(found, list):
            found = found[0]
        elif isinstance(about := found.get("metadata"), dict) and (raw := about.get("raw")) and depth < 2:
            # OpenRouter says only "Provider returned error", and passes the vendor's answer on here.
            cause = _words(raw if isinstance(raw, str) else json.dumps(raw), depth + 1)
            return f"{about['provider_name']}: {cause}" if about.get("provider_name") else cause
        else:
            found = next(
                (found[key] for key in ("message", "error", "detail", "choices") if found.get(key)), None
            )
    return found if isinstance(found, str) else body


def _retry_after(error: HttpError) -> float | None:
    header = error.headers.get("retry-after", "")
    in_body = re.search(r'"retryDelay": ?"([\d.]+)s"', error.body)
    for text, unit in (
        (error.headers.get("retry-after-ms"), 0.001),
        (header, 1),
        (in_body and in_body[1], 1),
    ):
        with suppress(ValueError):
            if text and math.isfinite(seconds := float(text) * unit):
                return max(0.0, seconds)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(header):
            return max(0.0, mktime_tz(date) - time.time())
    return None
