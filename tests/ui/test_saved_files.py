from pathlib import Path

import pytest

from tests.support.openings import archive
from tests.support.scripted import Scripted
from tests.support.ui import window

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("command", ["/code", "/copy"])
@pytest.mark.parametrize(("to", "mode"), [(None, 0o755), (["Bob"], 0o600)])
async def test_a_saved_message_keeps_its_files_mode_unless_it_is_private(command, to, mode):
    Path("run.sh").touch()
    Path("run.sh").chmod(0o755)
    message = {"speaker": "Ann", "text": "```sh\nls\n```"} | ({"to": to} if to else {})
    async with window(archive(messages=[message]), models=Scripted()) as ui:
        await ui.say(f"{command} run.sh")
        await ui.shows("Replace it?")
        await ui.press("y")
        await ui.shows("Saved")
    assert "ls" in Path("run.sh").read_text() and Path("run.sh").stat().st_mode & 0o777 == mode
