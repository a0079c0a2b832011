"""What tests of whole processes read back from the database."""

from chatlab_tui.app.lab import Lab

CAST = [{"name": "Ann", "model": "lab/tiny"}, {"name": "Bob", "model": "lab/tiny"}]


def stored():
    """The latest conversation's messages, as (text, status)."""
    library = Lab().library
    return [(message.text, message.status) for message in library.archive(library.open()).path()]


def running():
    return Lab().library.running()
