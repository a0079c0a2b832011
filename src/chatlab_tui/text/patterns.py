"""Regular expressions that are compiled when first used. Compiling them all took a tenth of a launch."""

import re
from typing import Any, cast


class _Lazy:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern = pattern
        self._flags = flags

    def __getattr__(self, name: str) -> Any:
        found = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, found)  # so that later uses cost nothing
        return found


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Returns a stand-in for the pattern. Use its methods, because the functions of `re` do not take it."""
    return cast("re.Pattern[str]", _Lazy(pattern, flags))
