"""The embedded model: llama.cpp in a child process, and the downloads that give it something to run."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from chatlab_tui.config.providers import Provider
    from chatlab_tui.providers.vendor import Vendor


def connect(name: str, provider: "Provider") -> "Vendor":
    # Imported late: the child processes live in this package, and have no use for an SDK.
    from chatlab_tui.providers.embedded.vendor import Embedded

    return Embedded(name, provider)
