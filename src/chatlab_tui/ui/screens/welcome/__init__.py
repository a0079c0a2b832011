"""The first run, and /connect."""
