"""The tools that an agent is offered for one reply."""

import asyncio

from msgspec import Struct

from chatlab_tui.core.cast import Speaker
from chatlab_tui.core.errors import ProviderError, ToolError
from chatlab_tui.core.requests import Profile
from chatlab_tui.core.tool_types import FILES, WEB, FindTools, Tool, ToolSpec


class Offer(Struct, frozen=True):
    tools: dict[str, Tool] = {}  # by the name that the model calls
    searches: bool = False
    missing: tuple[str, ...] = ()  # for each that cannot be had just now, why

    @property
    def specs(self) -> tuple[ToolSpec, ...]:
        specs = [tool.spec for tool in self.tools.values()]
        if self.searches:
            specs.append(ToolSpec(name=WEB))
        return tuple(specs)


async def offer_for(agent: Speaker, profile: Profile, find: FindTools | None, folder: str) -> Offer:
    """Find the tools that an agent names. One that cannot be had is left out, with the reason."""
    names = list(dict.fromkeys(agent.tools))
    if profile.program:  # in place of FILES it is given the folder itself
        reasons = (f"{name}: a program has only its own tools." for name in names if name != FILES)
        return Offer(missing=tuple(reasons))
    if WEB in names and profile.no_search:
        raise ProviderError("setup", f'{profile.no_search} Remove "{WEB}" from its tools.')

    async def tools_or_reason(name: str) -> list[Tool] | str:
        try:
            return await find(name, folder) if find else []
        except ToolError as error:
            return f"{name}: {error}"

    tools: dict[str, Tool] = {}
    missing: list[str] = []
    for found in await asyncio.gather(*(tools_or_reason(name) for name in names if name != WEB)):
        if isinstance(found, str):
            missing.append(found)
        else:
            tools |= {tool.spec.name: tool for tool in found}
    return Offer(tools, searches=WEB in names, missing=tuple(missing))
