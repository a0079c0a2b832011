"""Emphasis, code and links within one line. Whatever is not clearly markup stays as written."""

import re

from chatlab_tui.text import looks, maths
from chatlab_tui.text.looks import Span, Spans, merged
from chatlab_tui.text.patterns import lazy_pattern

_ANY_MARKUP = lazy_pattern(r"[*_`~\\$]|\]\(|://")
_TOKEN = lazy_pattern(
    r"""
    (?=[*_`~\\\[!h$])       # a quick test of the first character
    (?:
      \\\( (?P<maths> .{1,500}? ) \\\)
    | (?: \\\[ | \$\$ ) (?P<display> [^$]{1,500}? ) (?: \\\] | \$\$ )
    | (?<![\w$]) \$ (?P<dollars> [^\s$`] (?: [^$`]{0,300} [^\s$`\\] )? ) \$ (?![\w${(])
    | \\ (?P<escaped> [*_`~|\#] )
    | (?P<ticks> `+ )
    | (?<![A-Za-z0-9_\]]) !? \[ (?P<label> [^\[\]]{1,300} ) \]      # a link, but not a[i](x)
      \(
        (?P<target> (?: [a-z]+: | www\. | [./\#] | [\w-]{1,60}[./] )
                    (?: [^\s()] | \([^\s()]{0,99}\) ){1,500}+ )
        (?: [ ]"[^"]{0,200}" )?                                     # its title
      \)
    | (?P<url> https?:// [^\s<>`*"\u3000-\u303f\uff00-\uffef]* [\w/=\#] )
    | (?P<dunder> __[a-z][a-z0-9_]{0,40}__ )                        # a name, such as __init__
    | (?P<run> \*+ | _+ | ~+ )                                      # marks of emphasis
    )
    """,
    re.VERBOSE,
)
_FILE_PATTERN = lazy_pattern(r"\*\.\w|\*\*/")
_MAX_OPEN = 8  # emphasis nested deeper is shown as written, which keeps the work linear


def parse_inline(text: str, base: int = 0) -> Spans:
    """Returns the spans of one line. `base` is the look of its plain text."""
    if not _ANY_MARKUP.search(text):
        return ((text, base),) if text else ()
    spans: list[Span] = []
    openers: list[int] = []  # indexes of the spans that hold a run of marks still waiting for its match
    flags = base & looks.FLAGS
    link = flags | looks.LINK | looks.UNDERLINE
    at = 0
    while token := _TOKEN.search(text, at):
        spans.append((text[at : token.start()], base))
        at = token.end()
        if token["run"]:
            _take_run(token, spans, openers, base)
        elif token["maths"] or token["display"] or token["dollars"]:
            if formula := _formula(token):
                spans.append((formula, base))
            else:  # it is money, a variable or an escaped bracket, and may hold other markup
                spans.append((token[0][0], base))
                at = token.start() + 1
        elif ticks := token["ticks"]:
            end = _closing_ticks(text, at, ticks)
            if end < 0:
                spans.append((ticks, base))
            else:
                spans.append((_without_padding(text[at:end]), flags | looks.CODE))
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


def _formula(token: re.Match[str]) -> str:
    """Returns the formula in Unicode, or nothing if the token is not one."""
    if token["maths"]:
        return maths.in_unicode(token["maths"])
    source = token["display"] or token["dollars"]
    if maths.is_likely(source, bracketed=token[0].startswith("\\")):
        return maths.in_unicode(source)
    return ""


def _closing_ticks(text: str, start: int, ticks: str) -> int:
    """Returns where the next run of just as many backticks starts, or -1."""
    end = text.find(ticks, start)
    while end >= 0 and (text[end - 1] == "`" or text.startswith("`", end + len(ticks))):
        end = text.find(ticks, end + len(ticks))
    return end


def _without_padding(code: str) -> str:
    is_padded = len(code) > 1 and code[0] == " " and code[-1] == " "
    return code[1:-1] if is_padded else code


def _take_run(token: re.Match[str], spans: list[Span], openers: list[int], base: int) -> None:
    """Closes what emphasis a run of marks can close. What is left of the run may open more."""
    run = token[0]
    mark = run[0]
    if len(run) > 3 or (mark == "~" and len(run) != 2):
        spans.append((run, base))
        return

    text = token.string
    start, end = token.span()
    before = text[start - 1 : start] or " "
    after = text[end : end + 1] or " "
    # Marks inside a word are arithmetic or a name. Scripts without spaces have only insides.
    follows_word = before.isalnum() and (mark == "_" or before.isascii())
    opens = not (after.isspace() or follows_word or _FILE_PATTERN.match(text, start))
    closes = not before.isspace() and not (mark == "_" and after.isalnum())
    if before in "([{\"'/" and opens and after not in ".,;:!?)":
        closes = False

    if closes and openers:
        run = _close_emphasis(run, spans, openers, starts_word=opens and after.isalnum())
    if run and opens and len(openers) < _MAX_OPEN:
        openers.append(len(spans))
    spans.append((run, base))


def _close_emphasis(run: str, spans: list[Span], openers: list[int], starts_word: bool) -> str:
    """Matches the run with its openers, innermost first. Returns the marks that are left over."""
    mark = run[0]
    while run:
        depth = len(openers) - 1
        while depth >= 0 and not spans[openers[depth]][0].startswith(mark):
            depth -= 1
        if depth < 0:
            break
        index = openers[depth]
        opener, opener_look = spans[index]
        if starts_word and len(opener) + len(run) == 3:  # bold opens within italics, or the reverse
            break

        used = min(len(opener), len(run), 2)
        if mark == "~":
            flag = looks.STRIKE
        elif used == 2:
            flag = looks.BOLD
        else:
            flag = looks.ITALIC
        spans[index] = (opener[used:], opener_look)
        spans[index + 1 :] = [(text, look | flag) for text, look in spans[index + 1 :]]
        del openers[depth + 1 :]
        if len(opener) == used:
            openers.pop()
        run = run[used:]
    return run
