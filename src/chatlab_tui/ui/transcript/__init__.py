"""The transcript: one widget that lays out only the messages near its viewport."""

from chatlab_tui.ui.transcript.source import FixedSource, Source
from chatlab_tui.ui.transcript.widget import Transcript

__all__ = ["FixedSource", "Source", "Transcript"]
