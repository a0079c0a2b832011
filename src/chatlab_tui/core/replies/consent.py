"""The tool calls of one conversation that wait for a person's answer."""

import asyncio

from chatlab_tui.core.commands import Answer, Consent


class Consents:
    def __init__(self) -> None:
        self.has_screen = False  # on which a question could be shown
        self._human_present = True
        self._waiting: dict[tuple[int, int], asyncio.Future[Answer | None]] = {}

    @property
    def can_ask(self) -> bool:
        return self.has_screen and self._human_present

    def set_human_present(self, present: bool) -> None:
        self._human_present = present
        for key in () if present else self._waiting:
            self._settle(key, None)

    async def ask(self, message: int, call: int) -> Answer | None:
        """None if the person leaves without answering."""
        self._waiting[message, call] = asyncio.get_running_loop().create_future()
        try:
            return await self._waiting[message, call]
        finally:
            del self._waiting[message, call]

    def give(self, consent: Consent) -> None:
        """Of several windows, the first to answer decides."""
        self._settle((consent.message, consent.call), consent.answer)

    def _settle(self, key: tuple[int, int], answer: Answer | None) -> None:
        if (question := self._waiting.get(key)) and not question.done():
            question.set_result(answer)
