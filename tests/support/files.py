import json
import sys

import pytest

from chatlab_tui.cli import main
from chatlab_tui.config.config import Config
from chatlab_tui.formats.importing.detect import ImportFile


@pytest.fixture
def load(tmp_path):
    """Reads bytes, text, or values written as JSON Lines, from a file whose name gives nothing away."""

    def load(*content, config=None):
        if not isinstance(data := content[0], (str, bytes)):
            data = "".join(json.dumps(value) + "\n" for value in content)
        path = tmp_path / "chat.txt"
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        imported = ImportFile(path, config or Config(default_model="ollama/mine"))
        imported.archives = list(imported)
        return imported

    return load


@pytest.fixture
def chatlab(monkeypatch, capsys):
    """Runs a command, and returns its exit code, stdout and stderr."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["chatlab", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return run
