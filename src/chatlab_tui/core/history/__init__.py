"""The tree of messages and its log: reading, editing, undoing and following it."""
