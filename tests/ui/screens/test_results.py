from chatlab_tui.ui.screens.results.screen import ResultsScreen
from tests.support.fake_vendors import Fail
from tests.support.ui import window
from tests.support.waiting import until


async def test_runs_are_listed_by_condition_and_one_can_be_opened(bench, fake):
    bench.write(title="Older", run={"turns": 0})
    await bench.sweep()
    table = {
        "repeats": 2,
        "concurrency": 1,
        "vary": {"tone": ["kind", "[/b]lunt"]},
        "judges": [bench.judge()],
    }
    bench.write(title="Newer", premise="{{tone}}", run={"turns": 1}, sweep=table)
    fake.say("First words.", "Reason: [bold] \x1b talk.\nAnswer: no", Fail(400))
    results = await bench.sweep()
    async with window() as ui:
        await ui.say("/results")
        await ui.on_screen(ResultsScreen)
        await ui.shows("▾ Newer", "▸ Older", "tone=kind", "tone=[/b]lunt", "failed", "yes 50% [9%, 91%]")
        await ui.press("down", "down")
        await ui.shows("deal: no model-judged  [bold] ␛ talk.", "First words.")
        await ui.press("left")
        await ui.shows("▸ Newer")
        await ui.press("enter")
        await ui.shows("▾ Newer")
        await ui.press("down", "down", "enter")
        await until(lambda: ui.reader.id == results.groups[0].trials[0].conversation)
        assert ui.lines == [("Ann", "First words.")]


async def test_without_experiments_it_says_how_to_start_one():
    async with window() as ui:
        await ui.say("/results")
        await ui.shows("No experiments yet")
        await ui.press("down", "enter", "left", "space", "escape")
        await ui.lacks("No experiments yet")
