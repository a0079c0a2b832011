"""Whether the `local` extra is installed, and the command that adds it to this very installation."""

import json
import shlex
import sys
from importlib import metadata, util
from urllib.parse import unquote

from chatlab_tui.core.errors import ProviderError

_DISTRIBUTION = "chatlab-tui"
_MODULES = ("xllamacpp", "huggingface_hub", "gguf")


def require_extra() -> None:
    if not all(map(util.find_spec, _MODULES)):
        command = install_command(metadata.distribution(_DISTRIBUTION).read_text("direct_url.json"))
        raise ProviderError("setup", f'The embedded model needs the "local" extra. Add it with: {command}')


def install_command(direct_url: str | None) -> str:
    """`direct_url` is the installer's record of where chatlab came from. It is on no package index."""
    origin = json.loads(direct_url or "{}")
    url = origin.get("url")
    if url is None:
        what = ["PATH/TO/CHATLAB[local]"]
    elif "vcs_info" in origin:
        url = url.replace("file:///", "file://localhost/")  # pip 23 refuses a named URL without a host
        what = [f"{_DISTRIBUTION}[local] @ {origin['vcs_info']['vcs']}+{url}"]
    elif url.startswith("file://"):
        editable = ["-e"] if origin.get("dir_info", {}).get("editable") else []
        what = [*editable, f"{unquote(url.removeprefix('file://'))}[local]"]
    else:
        what = [f"{_DISTRIBUTION}[local] @ {url}"]
    if util.find_spec("pip"):
        return shlex.join([sys.executable, "-m", "pip", "install", *what])
    return shlex.join(["uv", "pip", "install", "--python", sys.executable, *what])
