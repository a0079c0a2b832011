"""A real model for tests: SmolLM2-135M-Instruct, converted once and kept in the checkout's .cache/."""

import asyncio
import os
from pathlib import Path

import pytest

from chatlab_tui.core.errors import ProviderError
from chatlab_tui.providers.embedded.downloads import fetch_file
from chatlab_tui.providers.embedded.extra import require_extra

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
PATH = Path(__file__).resolve().parents[2] / ".cache" / "small-model" / "smollm2-135m.gguf"


@pytest.fixture(scope="session")
def small_gguf():
    """The file's path. The download holds a lock, so parallel workers share one."""
    try:
        require_extra()
        problem = "" if PATH.exists() else asyncio.run(fetch_file(REPOSITORY, "", PATH, lambda _: None))
    except ProviderError as error:
        problem = str(error)
    if problem:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{REPOSITORY} cannot be had. {problem}")
    return PATH
