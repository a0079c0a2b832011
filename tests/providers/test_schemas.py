"""A user's schema goes to a vendor in a form that it takes, and that cannot empty the answer."""

import pytest

from chatlab_tui.providers.dialects.schemas import LIMITS, can_be_closed, closed, openai_format

ITEM = {
    "type": "object",
    "properties": {"pattern": {"type": "string", "maxLength": 9}},
    "required": ["pattern"],
}


def test_objects_are_closed_at_every_depth_and_a_property_may_have_a_keywords_name():
    schema = {"$defs": {"item": ITEM}, "type": "array", "items": {"anyOf": [ITEM, {"$ref": "#/$defs/item"}]}}
    item = ITEM | {"properties": {"pattern": {"type": "string"}}, "additionalProperties": False}
    sent = closed(schema, without=LIMITS)
    assert can_be_closed(schema) and sent["$defs"]["item"] == sent["items"]["anyOf"][0] == item


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object"},
        ITEM | {"additionalProperties": {"type": "number"}},
        {"allOf": [ITEM, ITEM]},
        ITEM | {"required": []},
        ITEM | {"required": True},
        ITEM | {"anyOf": 3},
        {"type": "array", "items": ITEM},
    ],
)
def test_what_strict_mode_would_refuse_or_change_is_sent_as_it_is(schema):
    assert openai_format(ITEM)["strict"]
    assert openai_format(schema) == {"name": "answer", "strict": False, "schema": schema}
