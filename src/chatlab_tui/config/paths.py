"""Where chatlab keeps things."""

import os
from pathlib import Path

import platformdirs

_APP = "chatlab"


def config_file() -> Path:
    named = os.environ.get("CHATLAB_CONFIG")
    return Path(named).expanduser() if named else platformdirs.user_config_path(_APP) / "config.toml"


def keys_file() -> Path:
    return config_file().with_name("keys.toml")


def database_file() -> Path:
    named = os.environ.get("CHATLAB_DB")
    return Path(named).expanduser() if named else platformdirs.user_data_path(_APP) / "chatlab.db"


def cache_folder() -> Path:
    named = os.environ.get("CHATLAB_CACHE")
    return Path(named).expanduser() if named else platformdirs.user_cache_path(_APP)
