"""Tools in Chat Completions."""

import secrets

from chatlab_tui.config.providers import Provider
from chatlab_tui.core.requests import Exchange, Request, StreamEvent
from chatlab_tui.core.tool_types import Source, ToolCall
from chatlab_tui.providers.dialects.base import Body, ToolFormat, as_json, object_in

_TEXTS = ("content", "reasoning_content", "reasoning")  # DeepSeek rejects a step without its reasoning
_GROWING = ("text", "summary")  # of OpenRouter's reasoning details


def _body(body: Body, request: Request, provider: Provider) -> Body:
    tools: list[Body] = [
        {
            "type": "function",
            "function": {"name": t.name, "description": t.description, "parameters": t.parameters},
        }
        for t in request.functions
    ]
    tools += [{"type": "openrouter:web_search"}] * request.searches
    messages = list(body["messages"])
    for exchange in request.exchanges:
        messages.append(exchange.native)
        messages += ({"role": "tool", "tool_call_id": c.id, "content": c.result} for c in exchange.calls)
    return body | {
        "messages": messages,
        "tools": tools,
        "tool_choice": "none" if request.must_answer else None,
    }


class _Reader:
    def __init__(self) -> None:
        self._turn: Body = {"role": "assistant"}
        self._calls: list[Body] = []
        self._by_index: dict[object, Body] = {}

    def take(self, event: Body) -> list[StreamEvent]:
        choice = (event.get("choices") or [{}])[0]
        delta = choice.get("delta") or choice.get("message") or {}
        for name in _TEXTS:
            if isinstance(text := delta.get(name), str):
                self._turn[name] = self._turn.get(name, "") + text
        for detail in delta.get("reasoning_details") or ():
            self._add_detail(detail)
        for piece in delta.get("tool_calls") or ():
            self._add_piece(piece)
        cited = (note.get("url_citation") or {} for note in delta.get("annotations") or ())
        return [Source(str(page["url"]), str(page.get("title") or "")) for page in cited if page.get("url")]

    def _add_detail(self, detail: Body) -> None:
        details = self._turn.setdefault("reasoning_details", [])
        last = details[-1] if details else {}
        if "data" in detail or any(last.get(key) != detail.get(key) for key in ("type", "index")) or not last:
            details.append(dict(detail))
            return
        for key, value in detail.items():
            if value:
                last[key] = (last.get(key) or "") + value if key in _GROWING else value

    def _add_piece(self, piece: Body) -> None:
        """Some servers number no call, or give them all the same number."""
        call, function = self._by_index.get(piece.get("index")), piece.get("function") or {}
        is_new = call is None or (
            function.get("name") and piece.get("id") != call["id"] and call["function"]["name"]
        )
        if call is None or is_new:
            blank = {"name": "", "arguments": ""}
            call = {
                "id": str(piece.get("id") or secrets.token_hex(5)[:9]),
                "type": "function",
                "function": blank,
            }
            self._calls.append(call)
            self._by_index[piece.get("index")] = call
        call["function"]["name"] = str(function.get("name") or call["function"]["name"])
        call["function"]["arguments"] += as_json(function.get("arguments") or "")
        if piece.get("extra_content"):  # Gemini's signature
            call["extra_content"] = piece["extra_content"]

    def exchange(self) -> Exchange | None:
        calls = tuple(ToolCall(id=call["id"], **call["function"]) for call in self._calls)
        for call in self._calls:  # servers that parse what is sent back fail on arguments that are not JSON
            call["function"]["arguments"] = as_json(object_in(call["function"]["arguments"]))
        turn = self._turn | {"content": self._turn.get("content") or None, "tool_calls": self._calls}
        return Exchange(calls, turn) if calls else None


TOOLS = ToolFormat(_body, _Reader)
