"""Markdown as rows of styled text, rendered a step at a time."""
