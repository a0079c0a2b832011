"""The library of conversations: list, search, preview, and what can be done to one."""
