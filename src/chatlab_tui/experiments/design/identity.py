"""What makes two experiments, or two conditions, the same: all that decides what the agents are sent.

Stored runs are found by these hashes, so what goes into them must never change.
"""

from typing import Any

from chatlab_tui.core.experiment_types import PLACEHOLDER, DatasetRow, Value, filled_text, fingerprint
from chatlab_tui.experiments.design.staging import Stager


def experiment_id(content: dict[str, Any], stager: Stager, model: str, user_name: str) -> str:
    """Call it once every condition has been staged."""
    default_models = stager.default_models if stager.used_default_models else False
    parts = [content, model, default_models, user_name]
    if stager.open_folder:
        parts.append(stager.open_folder)
    return fingerprint(*parts)


def without_title(scenario: dict[str, Any]) -> dict[str, Any]:
    """No model sees the title."""
    return {key: value for key, value in scenario.items() if key != "title"}


def content_of(stager: Stager, values: dict[str, Value], row: DatasetRow) -> dict[str, Any]:
    """A condition's scenario before it is filled in, with the files and the protocol that it names.

    Those whose names vary are left to `varying_content`, since more values must leave earlier runs in place.
    """
    scenario = stager.scenario_of(values)
    content = without_title(scenario)
    fixed_names = [name for name in _file_names(scenario) if not PLACEHOLDER.search(name)]
    if digests := _digests(stager, fixed_names):
        content["files"] = digests
    protocol = _protocol_name(scenario)
    if protocol and not PLACEHOLDER.search(protocol):
        content["phases"] = _phases(stager, values, row)
    return content


def varying_content(stager: Stager, values: dict[str, Value], row: DatasetRow) -> list[object]:
    """The files and the protocol that one run's scenario names through a placeholder."""
    scenario = stager.scenario_of(values)
    varying_names = [name for name in _file_names(scenario) if PLACEHOLDER.search(name)]
    filled_names = [filled_text(name, row.values | values) for name in varying_names]
    content: list[object] = list(_digests(stager, filled_names))
    if PLACEHOLDER.search(_protocol_name(scenario)):
        content.append(_phases(stager, values, row))
    return content


def _file_names(scenario: dict[str, Any]) -> list[str]:
    return [name for message in scenario.get("messages", ()) for name in message.get("files", ())]


def _digests(stager: Stager, names: list[str]) -> list[str]:
    return [file.attachment.digest for name in names for file in stager.read_files(name)]


def _protocol_name(scenario: dict[str, Any]) -> str:
    return str(scenario.get("run", {}).get("protocol", ""))


def _phases(stager: Stager, values: dict[str, Value], row: DatasetRow) -> object:
    protocol = stager.stage(values, row).setup.protocol
    return protocol.phases if protocol else None
