"""Tokens and money."""

from msgspec import Struct

from chatlab_tui.text import dollars


class Usage(Struct, frozen=True, omit_defaults=True):
    """Tokens. `input` includes `cached` and `cache_write`; `output` includes `reasoning`."""

    input: int = 0
    output: int = 0
    cached: int = 0
    cache_write: int = 0
    reasoning: int = 0
    estimated: bool = False  # the server gave no count
    searches: int = 0  # of the web, each of which has a fee

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input + other.input,
            self.output + other.output,
            self.cached + other.cached,
            self.cache_write + other.cache_write,
            self.reasoning + other.reasoning,
            self.estimated or other.estimated,
            self.searches + other.searches,
        )


class Spend(Struct, frozen=True, omit_defaults=True):
    """Running totals. `cost` covers the priced requests only."""

    requests: int = 0
    usage: Usage = Usage()
    cost: float = 0
    unpriced: int = 0

    @staticmethod
    def of(usage: Usage, cost: float | None) -> "Spend":
        return Spend(1, usage, cost or 0, int(cost is None))

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(
            self.requests + other.requests,
            self.usage + other.usage,
            self.cost + other.cost,
            self.unpriced + other.unpriced,
        )

    @property
    def tokens(self) -> int:
        return self.usage.input + self.usage.output

    @property
    def price_text(self) -> str:
        if not self.unpriced:
            return dollars(self.cost)
        return f"{dollars(self.cost)} + unknown" if self.cost else dollars(None)
