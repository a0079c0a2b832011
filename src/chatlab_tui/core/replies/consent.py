"""The tool calls and costly requests of one conversation that wait for a person's answer."""

import asyncio
from typing import NamedTuple

from chatlab_tui.core.commands import Answer, Consent

COST_QUESTION = -1  # in a Consent, in place of a call's position: the answer is about the reply's cost


class _Question(NamedTuple):
    subject: str  # what a yes for the whole conversation would cover
    answer: asyncio.Future[Answer | None]

    def settle(self, answer: Answer | None) -> None:
        if not self.answer.done():
            self.answer.set_result(answer)


class Consents:
    def __init__(self) -> None:
        self.has_screen = False  # on which a question could be shown
        self.cost_questions: dict[int, str] = {}  # by reply: why its request passes the cost limit
        self._human_present = True
        self._waiting: dict[tuple[int, int], _Question] = {}  # by reply and call

    @property
    def can_ask(self) -> bool:
        return self.has_screen and self._human_present

    def set_human_present(self, present: bool) -> None:
        self._human_present = present
        if not present:
            for question in self._waiting.values():
                question.settle(None)

    async def ask(self, message: int, call: int, subject: str) -> Answer | None:
        """Wait for the person's answer. Return None if they leave without giving one."""
        question = _Question(subject, asyncio.get_running_loop().create_future())
        self._waiting[message, call] = question
        try:
            return await question.answer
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
        """Answer a question. Of several windows, the first to answer decides."""
        asked = self._waiting.get((consent.message, consent.call))
        if asked is None or asked.answer.done():
            return
        asked.settle(consent.answer)
        if consent.answer == "conversation":
            for other in self._waiting.values():
                if other.subject == asked.subject:
                    other.settle(consent.answer)
