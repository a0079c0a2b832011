"""Fake players of Werewolf, who always give a legal answer."""

import re

_ASKED = re.compile(r'starts with \\?"(?P<field>\w+):\\?" and gives exactly one of (?P<choices>[\w, ]+)')


def last_choice(request):
    """Everyone names the last on offer, so each vote has a majority."""
    prompt = str(request.body).rpartition("[Referee]: ")[2]
    asked = _ASKED.search(prompt)
    if asked is None:
        return "I slept badly, and I do not trust the quiet ones."
    choices = asked["choices"].split(", ")
    return f"{asked['field']}: {choices[0] if 'protect' in prompt else choices[-1]}"
