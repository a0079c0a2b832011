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
        return (*(tool.spec for tool in self.tools.values()), *[ToolSpec(name=WEB)] * self.searches)


async def offer_for(agent: Speaker, profile: Profile, find: FindTools | None, folder: str) -> Offer:
    names = list(dict.fromkeys(agent.tools))
    if profile.program:  # in place of FILES it is given the folder itself
        return Offer(
            missing=tuple(f"{name}: a program has only its own tools." for name in names if name != FILES)
        )
    if WEB in names and profile.no_search:
        raise ProviderError("setup", f'{profile.no_search} Remove "{WEB}" from its tools.')

    async def found(name: str) -> list[Tool] | str:
        try:
            return await find(name, folder) if find else []
        except ToolError as error:
            return f"{name}: {error}"

    groups = await asyncio.gather(*(found(name) for name in names if name != WEB))
    tools = {tool.spec.name: tool for group in groups if isinstance(group, list) for tool in group}
    return Offer(tools, WEB in names, tuple(group for group in groups if isinstance(group, str)))
