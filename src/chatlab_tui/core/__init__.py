"""Conversations and how they run. Nothing here knows of Textual, an SDK or SQL."""
