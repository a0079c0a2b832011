"""A conversation from someone else may do no more than a scenario: name no file, point nowhere, open nothing.

Settings that break this rule are replaced, not refused, since the file may be the user's own backup.
"""

from typing import Any, TypeVar

from msgspec.structs import asdict, replace

from chatlab_tui.config.sharing import check_leave, check_shared_extra, names_a_file
from chatlab_tui.core.cast import MODEL_SETTINGS, Rules, Setup, Speaker, split_model
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.history.changes import Change
from chatlab_tui.core.tool_types import Access
from chatlab_tui.formats.importing.building.context import ImportContext
from chatlab_tui.text import one_line

T = TypeVar("T", Speaker, Rules)


class Sanitizer:
    def __init__(self, setup: Setup, context: ImportContext) -> None:
        self._context = context
        self._spare = {agent.id: context.spare_model(number) for number, agent in enumerate(setup.agents)}
        speakers = tuple(self._safe(speaker, speaker.id) for speaker in setup.speakers)
        self.setup = replace(setup, speakers=speakers, rules=self._safe(setup.rules, ""), access=Access())
        if setup.access != Access():
            context.remark("Its folder is closed, and its tool calls will ask for consent again.")

    def _safe(self, thing: T, target: str) -> T:
        return replace(thing, **_safe_fields(asdict(thing), self._spare.get(target, ""), self._context))

    def change(self, change: Change) -> Change:
        """The log gets the same treatment, or undo would bring a setting back."""
        spare = self._spare.get(change.target, "")
        before, after = (_safe_fields(side, spare, self._context) for side in (change.before, change.after))
        return replace(change, before=before, after=after)


def _safe_fields(fields: dict[str, Any], spare: str, context: ImportContext) -> dict[str, Any]:
    safe = dict(fields)
    if "access" in fields:
        safe["access"] = {}
    if tools := fields.get("tools"):
        safe["tools"] = type(tools)(name for name in tools if name in context.config.allow_tools)
        for name in (name for name in tools if name not in safe["tools"]):
            context.remark(f"Left out the tool {one_line(name, 40)}, which is not in your allow_tools.")
    for key in (*MODEL_SETTINGS, "moderator"):
        stand_in = spare if key == "model" else ""
        if (model := fields.get(key)) and (reason := _objection(model, context)):
            safe[key] = stand_in
            outcome = f"{stand_in} takes its place" if stand_in else "it is left unset"
            context.remark(f"The model {one_line(model, 80)} {reason}, so {outcome}.")
    if (extra := fields.get("extra")) and all(extra != agent.extra for agent in context.config.agents):
        safe["extra"] = {}
        for key, value in extra.items():
            try:
                check_shared_extra({key: value})
                check_leave({key: value}, context.config)
                safe["extra"][key] = value
            except InputError as error:
                context.remark(f'Skipped part of an agent\'s "extra": {one_line(str(error), 300)}')
    return safe


def _objection(model: str, context: ImportContext) -> str:
    config = context.config
    provider = config.providers.get(name := split_model(model)[0])
    if provider and provider.is_program and name not in config.allow_tools and model not in context.models:
        return "is a program that is not in your allow_tools"
    if model in context.models or any(model == agent.model for agent in config.agents):
        return ""
    if names_a_file(model, config):
        return "names a file, which only you may do"
    if context.models and split_model(model)[0] not in config.all_providers:
        return "needs a provider that is not in your config"
    return ""
