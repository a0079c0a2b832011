"""The referees that come with chatlab. Each uses only what any referee may."""
