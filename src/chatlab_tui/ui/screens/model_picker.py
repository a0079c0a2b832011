"""Choosing a model."""

from chatlab_tui.core.host import Host
from chatlab_tui.lab import Lab
from chatlab_tui.ui.screens.dialog import Dialog


class ModelPicker(Dialog[str]):
    """The result is provider/id. Reach the gateway through `host.call(lab.models.list_models, name)`."""

    def __init__(self, lab: Lab, host: Host, current: str) -> None:
        super().__init__()
