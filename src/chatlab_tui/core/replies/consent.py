"""The tool calls and costly requests of one conversation that wait for a person's answer."""

import asyncio

from chatlab_tui.core.commands import Answer, Consent

COST_QUESTION = -1  # in a Consent, in place of a call's position: the answer is about the reply's cost


class Consents:
    def __init__(self) -> None:
        self.has_screen = False  # on which a question could be shown
        self.cost_questions: dict[int, str] = {}  # by reply: why its request passes the cost limit
        self._human_present = True
        self._waiting: dict[tuple[int, int], tuple[str, asyncio.Future[Answer | None]]] = {}

    @property
    def can_ask(self) -> bool:
        return self.has_screen and self._human_present

    def set_human_present(self, present: bool) -> None:
        self._human_present = present
        for key in () if present else self._waiting:
            self._settle(key, None)

    async def ask(self, message: int, call: int, subject: str) -> Answer | None:
        """None if the person leaves without answering."""
        question: asyncio.Future[Answer | None] = asyncio.get_running_loop().create_future()
        self._waiting[message, call] = subject, question
        try:
            return await question
        finally:
            del self._waiting[message, call]

    async def ask_about_cost(self, message: int, problem: str) -> bool:
        """Return whether the person wants this reply's request sent, although it passes the limit."""
        self.cost_questions[message] = problem
        try:
            return await self.ask(message, COST_QUESTION, subject="") == "once"
        finally:
            del self.cost_questions[message]

    def give(self, consent: Consent) -> None:
        """Of several windows, the first to answer decides. A yes for good covers others who wait too."""
        asked = self._waiting.get(key := (consent.message, consent.call))
        if asked is None or asked[1].done():
            return
        alike = [other for other, (subject, _) in self._waiting.items() if subject == asked[0]]
        for each in alike if consent.answer == "conversation" else [key]:
            self._settle(each, consent.answer)

    def _settle(self, key: tuple[int, int], answer: Answer | None) -> None:
        if not (question := self._waiting[key][1]).done():
            question.set_result(answer)
