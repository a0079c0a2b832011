"""Emphasis, code and links within one line. Whatever is not clearly markup stays as written."""

import re

from chatlab_tui.text import looks, maths
from chatlab_tui.text.looks import Span, Spans, merged
from chatlab_tui.text.patterns import lazy_pattern

_ANY_MARKUP = lazy_pattern(r"[*_`~\\$]|\]\(|://")
_TOKEN = lazy_pattern(
    r"""(?=[*_`~\\\[!h$])(?:
      \\\((?P<maths>.{1,500}?)\\\)
    | (?:\\\[|\$\$)(?P<display>[^$]{1,500}?)(?:\\\]|\$\$)
    | (?<![\w$])\$(?P<dollars>[^\s$`](?:[^$`]{0,300}[^\s$`\\])?)\$(?![\w${(])
    | \\(?P<escaped>[*_`~|\#])
    | (?P<ticks>`+)
    | (?<![A-Za-z0-9_\]])!?\[(?P<label>[^\[\]]{1,300})\]
      \((?P<target>(?:[a-z]+:|www\.|[./\#]|[\w-]{1,60}[./])(?:[^\s()]|\([^\s()]{0,99}\)){1,500}+)
      (?:\ "[^"]{0,200}")?\)
    | (?P<url>https?://[^\s<>`*"\u3000-\u303f\uff00-\uffef]*[\w/=\#])
    | (?P<dunder>__[a-z][a-z0-9_]{0,40}__)
    | (?P<run>\*+|_+|~+)
    )""",
    re.VERBOSE,
)
_FILE_PATTERN = lazy_pattern(r"\*\.\w|\*\*/")
_MAX_OPEN = 8  # emphasis nested deeper is shown as written, which keeps the work linear


def parse_inline(text: str, base: int = 0) -> Spans:
    if not _ANY_MARKUP.search(text):
        return ((text, base),) if text else ()
    spans: list[Span] = []
    openers: list[int] = []  # indexes of the spans that hold a run of marks still waiting for its match
    flags, at = base & looks.FLAGS, 0
    link = flags | looks.LINK | looks.UNDERLINE
    while token := _TOKEN.search(text, at):
        spans.append((text[at : token.start()], base))
        at = token.end()
        if token["run"]:
            _take_run(token, spans, openers, base)
        elif source := token["maths"] or token["display"] or token["dollars"]:
            if shown := (token["maths"] or maths.is_likely(source, token[0][0] == "\\")) and maths.in_unicode(
                source
            ):
                spans.append((shown, base))
            else:  # it is money, a variable or an escaped bracket, and may hold other markup
                spans.append((token[0][0], base))
                at = token.start() + 1
        elif ticks := token["ticks"]:
            if (end := _closing_ticks(text, at, ticks)) < 0:
                spans.append((ticks, base))
            else:
                code = text[at:end]
                spans.append((code[1:-1] if code[0] == code[-1] == " " != code else code, flags | looks.CODE))
                at = end + len(ticks)
        elif label := token["label"]:
            spans += parse_inline(label, looks.linked(link, token["target"]))
            if label != token["target"]:
                spans.append((f" ({token['target']})", flags | looks.MUTED))
        elif token["url"]:
            spans.append((token[0], looks.linked(link, token[0])))
        else:
            spans.append((token["escaped"] or token[0], base))
    spans.append((text[at:], base))
    return merged(spans)


def _closing_ticks(text: str, start: int, ticks: str) -> int:
    end = text.find(ticks, start)
    while end >= 0 and (text[end - 1] == "`" or text.startswith("`", end + len(ticks))):
        end = text.find(ticks, end + len(ticks))
    return end


def _take_run(token: re.Match[str], spans: list[Span], openers: list[int], base: int) -> None:
    run, text = token[0], token.string
    mark = run[0]
    before, after = text[token.start() - 1 : token.start()] or " ", text[token.end() : token.end() + 1] or " "
    if len(run) > 3 or (mark == "~" and len(run) != 2):
        spans.append((run, base))
        return
    # Marks inside a word are arithmetic or a name. Scripts without spaces have only insides.
    opens = not after.isspace() and not (before.isalnum() and (mark == "_" or before.isascii()))
    opens = opens and not _FILE_PATTERN.match(text, token.start())
    closes = not before.isspace() and not (mark == "_" and after.isalnum())
    if before in "([{\"'/" and opens and after not in ".,;:!?)":
        closes = False
    while closes and run:
        depth = next((d for d in reversed(range(len(openers))) if spans[openers[d]][0][0] == mark), None)
        if depth is None:
            break
        index = openers[depth]
        opener, opener_look = spans[index]
        if opens and len(opener) + len(run) == 3 and after.isalnum():
            break
        used = min(len(opener), len(run), 2)
        flag = looks.STRIKE if mark == "~" else looks.BOLD if used == 2 else looks.ITALIC
        spans[index:] = [(opener[used:], opener_look), *((t, look | flag) for t, look in spans[index + 1 :])]
        del openers[depth + (len(opener) > used) :]
        run = run[used:]
    if run and opens and len(openers) < _MAX_OPEN:
        openers.append(len(spans))
    spans.append((run, base))
