"""Tools in OpenAI's Responses API."""

from msgspec.structs import asdict

from chatlab_tui.config.providers import Provider
from chatlab_tui.core.requests import Exchange, Request, StreamEvent
from chatlab_tui.core.tool_types import MAX_SEARCHES, WEB, Source, ToolCall
from chatlab_tui.providers.dialects.base import Body, ToolFormat, as_json


def _body(body: Body, request: Request, provider: Provider) -> Body:
    # Not strict, which is the default here and allows no optional argument.
    tools: list[Body] = [{"type": "function", **asdict(tool), "strict": False} for tool in request.functions]
    items = list(body["input"])
    for exchange in request.exchanges:
        items += exchange.native
        items += (
            {"type": "function_call_output", "call_id": c.id, "output": c.result} for c in exchange.calls
        )
    return body | {
        "input": items,
        "tools": tools + [{"type": "web_search"}] * request.searches,
        "tool_choice": "none" if request.must_answer else None,
        "max_tool_calls": MAX_SEARCHES if request.searches else None,
    }


class _Reader:
    def __init__(self) -> None:
        self._items: list[Body] = []

    def take(self, event: Body) -> list[StreamEvent]:
        kind = event.get("type")
        if kind == "response.output_item.added" and event["item"]["type"] == "web_search_call":
            return [ToolCall(id=str(event["item"]["id"]), name=WEB, state="running")]
        # Only the finished item is whole: its encrypted reasoning may be partial before.
        items = [event["item"]] if kind == "response.output_item.done" else event.get("output") or []
        self._items += items
        return [found for item in items for found in _findings(item)]

    def exchange(self) -> Exchange | None:
        calls = tuple(
            ToolCall(id=str(item["call_id"]), name=str(item["name"]), arguments=as_json(item["arguments"]))
            for item in self._items
            if item["type"] == "function_call"
        )
        return Exchange(calls, self._items) if calls else None


def _findings(item: Body) -> list[StreamEvent]:
    if item["type"] == "web_search_call":
        asked, failed = as_json(item.get("action")), item.get("status") == "failed"
        return [ToolCall(id=str(item["id"]), name=WEB, arguments=asked, state="failed" if failed else "done")]
    notes = (note for part in item.get("content") or () for note in part.get("annotations") or ())
    return [Source(str(note["url"]), str(note.get("title") or "")) for note in notes if note.get("url")]


TOOLS = ToolFormat(_body, _Reader)
