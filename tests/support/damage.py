"""Files with one thing wrong in them."""

import json
from functools import reduce
from operator import getitem

from hypothesis import strategies as st

REMOVE = "remove"
ODD = [
    None,
    -1,
    0,
    2,
    99,
    10**30,
    1e300,
    "",
    "s1",
    "x/y",
    [],
    ["s9"],
    {},
    {"id": 5},
    True,
    "streaming",
    REMOVE,
]


def places(value, path=()):
    if isinstance(value, (dict, list)):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def with_value(original, path, value):
    data = json.loads(json.dumps(original))
    holder = reduce(getitem, path[:-1], data)
    holder[path[-1]] = value
    if value == REMOVE:
        del holder[path[-1]]
    return data


def damaged(original):
    return st.builds(
        with_value, st.just(original), st.sampled_from(list(places(original))), st.sampled_from(ODD)
    )
