"""Tools in Anthropic's Messages API."""

from chatlab_tui.config.providers import Provider
from chatlab_tui.core.requests import Exchange, Request, StreamEvent
from chatlab_tui.core.tool_types import MAX_SEARCHES, WEB, Source, ToolCall
from chatlab_tui.providers.dialects.base import Body, ToolFormat, as_json, object_in

# The later versions filter results by running code, which not every model can.
_SEARCH = {"type": "web_search_20250305", "name": "web_search", "max_uses": MAX_SEARCHES}


def _body(body: Body, request: Request, provider: Provider) -> Body:
    tools: list[Body] = [
        {"name": t.name, "description": t.description, "input_schema": t.parameters}
        for t in request.functions
    ]
    messages, blocks = list(body["messages"]), list[Body]()
    for exchange in request.exchanges:
        blocks += exchange.native  # a paused turn and its continuation are one
        if exchange.calls:
            results = [
                {
                    "type": "tool_result",
                    "tool_use_id": c.id,
                    "content": c.result,
                    "is_error": c.state != "done",
                }
                for c in exchange.calls
            ]
            messages += {"role": "assistant", "content": blocks}, {"role": "user", "content": results}
            blocks = []
    return body | {
        "messages": messages + [{"role": "assistant", "content": blocks}] * bool(blocks),
        "tools": tools + [_SEARCH] * request.searches,
        "tool_choice": {"type": "none"} if request.must_answer else None,
        "cache_control": {"type": "ephemeral"} if request.continued or request.exchanges else None,
    }


class _Reader:
    def __init__(self) -> None:
        self._blocks: dict[int, Body] = {}
        self._written: dict[int, str] = {}  # the arguments of calls
        self._paused = False

    def take(self, event: Body) -> list[StreamEvent]:
        index, delta = event.get("index", 0), event.get("delta") or {}
        self._paused |= "pause_turn" in (delta.get("stop_reason"), event.get("stop_reason"))
        match event.get("type"):
            case "content_block_start":
                self._blocks[index] = dict(event["content_block"])
            case "content_block_delta":
                self._grow(index, delta)
            case "content_block_stop":
                return self._ended(index)
            case "message":  # from a proxy that does not stream
                self._blocks = dict(enumerate(event["content"]))
                return [found for index in self._blocks for found in self._ended(index)]
        return []

    def _grow(self, index: int, delta: Body) -> None:
        block = self._blocks.setdefault(index, {"type": "text"})
        for name in {"text", "thinking", "signature"} & delta.keys():
            block[name] = (block.get(name) or "") + delta[name]
        if "partial_json" in delta:
            self._written[index] = self._written.get(index, "") + delta["partial_json"]
        if "citation" in delta:
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]

    def _arguments(self, index: int) -> str:
        return self._written.get(index) or as_json(self._blocks[index].get("input"))

    def _ended(self, index: int) -> list[StreamEvent]:
        block = self._blocks.get(index, {})
        if block.get("type") == "server_tool_use":
            return [
                ToolCall(id=str(block["id"]), name=WEB, arguments=self._arguments(index), state="running")
            ]
        if block.get("type") == "web_search_tool_result":
            asked = (n for n, other in self._blocks.items() if other.get("id") == block["tool_use_id"])
            arguments, found = next(map(self._arguments, asked), ""), block["content"]
            failed = isinstance(found, dict)
            pages = [found["error_code"]] if failed else [f"{p.get('title')}  {p.get('url')}" for p in found]
            return [
                ToolCall(
                    id=str(block["tool_use_id"]),
                    name=WEB,
                    arguments=arguments,
                    state="failed" if failed else "done",
                    result="\n".join(pages),
                )
            ]
        cited = block.get("citations") or ()
        return [Source(str(page["url"]), str(page.get("title") or "")) for page in cited if page.get("url")]

    def exchange(self) -> Exchange | None:
        calls = tuple(
            ToolCall(id=str(block["id"]), name=str(block["name"]), arguments=self._arguments(index))
            for index, block in self._blocks.items()
            if block["type"] == "tool_use"
        )
        turn = [
            block | {"input": object_in(self._arguments(index))} if "input" in block else block
            for index, block in self._blocks.items()
            if block["type"] != "text" or block.get("text", "").strip()  # a blank one would be rejected
        ]
        return Exchange(calls, turn) if calls or self._paused else None


TOOLS = ToolFormat(_body, _Reader)
