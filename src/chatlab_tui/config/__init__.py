"""The files that people write: the config, scenarios and keys."""
