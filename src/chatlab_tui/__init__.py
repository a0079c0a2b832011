"""A terminal room where several language models and people share one conversation."""
