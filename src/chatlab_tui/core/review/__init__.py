"""A code review: a game whose referee pools findings, locates them and has them checked."""
