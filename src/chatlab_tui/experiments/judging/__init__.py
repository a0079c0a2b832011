"""Asking a model about a finished trial."""
