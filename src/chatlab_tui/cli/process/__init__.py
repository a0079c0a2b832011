"""A process's life: with a screen or without, detaching, and shutting down."""
