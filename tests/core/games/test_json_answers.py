"""A referee can ask for a JSON object under a schema."""

import pytest

from chatlab_tui.core.answers.json_answers import read_object
from chatlab_tui.core.requests import Finish, Profile
from tests.support.games import cast, replies, rulings
from tests.support.scripted import Scripted

SCHEMA = {
    "type": "object",
    "properties": {"sizes": {"type": "array", "items": {"type": "integer"}}, "note": {"type": "string"}},
    "required": ["sizes"],
}


async def measure(game):
    answers = await game.ask(game.players, "Measure it.", schema=SCHEMA)
    return f"{answers['Ann']} from {game.texts['Ann']}"


async def played(sit, *script, profile=None):
    table = await sit(
        models=Scripted(*script, profile=profile),
        agents=cast("Ann"),
        run={"referee": "measure"},
        functions={"measure": measure},
    )
    await table.room.run()
    return table


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('Here: {not this}\n```json\n{"sizes": [1]}\n```\nDone.', {"sizes": [1]}),
        ('{"sizes": [], "note": "a\nb \\ud800"}', {"sizes": [], "note": "a\nb \ufffd"}),
        ('{"sizes": [1]} and again {"sizes": [1]}', {"sizes": [1]}),
        ('With none I would say {"sizes": []}, but: {"sizes": [1]}', None),
        ('{"sizes": ["one"]}', None),
        ('{"sizes": [1', None),
        pytest.param('{"a":' * 20_000, None, id="deep"),
    ],
)
def test_the_answer_is_the_one_object_that_fits(text, value):
    assert read_object(text, SCHEMA) == value


async def test_a_second_try_is_held_to_the_schema(sit):
    table = await played(sit, "Two.", '{"sizes": [2]}')
    first, second = table.models.requests
    assert first.schema is None and '"sizes"' in first.messages[-1].content
    assert second.schema["required"] == ["sizes", "note"]
    assert rulings(table) == ["""{'sizes': [2]} from ['Two.', '{"sizes": [2]}']"""]


async def test_a_small_model_is_held_to_it_at_once(sit):
    table = await played(sit, '{"sizes": [2]}', profile=Profile(grammar=True, priced=True))
    (request,) = table.models.requests
    assert request.schema and "grammar" not in request.settings.extra


async def test_a_cut_object_is_no_answer_but_the_referee_has_its_text(sit):
    table = await played(sit, ['{"sizes": [2]} {"si', Finish("truncated", "length")])
    assert rulings(table) == ["""None from ['{"sizes": [2]} {"si']"""]


async def test_the_game_follows_an_edit_that_is_still_unreadable(sit):
    table = await played(sit, "One.", "Two.")
    table.me.edit(replies(table)[-1].id, "Three.")
    assert rulings(table) == ["None from ['One.', 'Three.']"]
