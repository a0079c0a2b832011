"""On the screen, a request that passes the cost limit waits for the person's answer."""

import pytest

from chatlab_tui.app.lab import Lab
from chatlab_tui.core.commands import Stop
from chatlab_tui.core.errors import ProviderError
from chatlab_tui.ui.chat.cost_question import CostDialog
from tests.support.scripted import Scripted
from tests.support.ui import window

pytestmark = pytest.mark.slow


class CostlyInput(Scripted):
    def price(self, model, usage):
        return 1.0


async def test_enter_alone_refuses():
    async with window(models=(models := CostlyInput()), lab=Lab(max_cost=0.1)) as ui:
        await ui.say("Read all this.")
        await ui.on_screen(CostDialog)
        await ui.shows("$1.00", "$0.10")
        await ui.press("enter")
        await ui.settled()
        assert not models.requests and ui.last.generation.fault == "budget"


async def test_a_yes_sends_it_and_covers_its_retries():
    models = CostlyInput(ProviderError("server", "Busy.", retry_after=0), "Read.")
    async with window(models=models, lab=Lab(max_cost=0.1)) as ui:
        await ui.say("Read all this.")
        await ui.on_screen(CostDialog)
        assert not models.requests
        await ui.press("down", "enter")
        await ui.settled()
        assert (ui.last.text, ui.last.status) == ("Read.", "complete")


async def test_stopping_the_reply_takes_the_question_away():
    async with window(models=(models := CostlyInput()), lab=Lab(max_cost=0.1)) as ui:
        await ui.say("Read all this.")
        await ui.on_screen(CostDialog)
        await ui.chat.send(Stop())
        await ui.lacks("Send it anyway")
        await ui.settled()
        assert not models.requests
