"""The `[[agents]]` table, which the config and scenarios share."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from chatlab_tui.config.toml_files import located
from chatlab_tui.core.cast import Fact, Memory, Setup, Speaker, Temperature, Tokens, View


class AgentSpec(Struct, frozen=True, omit_defaults=True, kw_only=True):
    name: str
    model: str = ""
    system: str = ""
    role: str = ""
    view: View | None = None
    color: str = ""
    muted: bool = False
    tools: tuple[str, ...] = ()
    temperature: Temperature | None = None
    max_tokens: Tokens | None = None
    effort: str | None = None
    context_tokens: Tokens | None = None
    extra: dict[str, Any] = {}

    memory: Memory | None = None
    memory_model: str = ""
    lore: tuple[Fact, ...] = ()

    @staticmethod
    def of(agent: Speaker) -> "AgentSpec":
        return msgspec.convert(agent, AgentSpec, from_attributes=True)


def with_agents(setup: Setup, specs: Sequence[AgentSpec], models: Sequence[str] = ()) -> Setup:
    """`setup` with these agents added. Those without a model take `models` in turn."""
    spare = cycle(models or [""])
    for number, spec in enumerate(specs, 1):
        with located(f"agents #{number}"):
            # Through JSON, because TOML's dates could not be stored or sent.
            extra = msgspec.json.decode(msgspec.json.encode(spec.extra))
            fields = asdict(spec) | {"model": spec.model.strip() or next(spare), "extra": extra}
            setup = setup.including(setup.newcomer(**fields))
    return setup
