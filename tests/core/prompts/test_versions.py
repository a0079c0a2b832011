"""A stored recipe goes on giving the request that was sent, whatever is added to chatlab later."""

from types import SimpleNamespace

from chatlab_tui.core.prompts.digest import digest_of


def test_the_hash_of_version_1_ignores_fields_that_it_does_not_know():
    settings = SimpleNamespace(temperature=0.5, max_tokens=None, effort=None, extra={"b": 1, "a": 2}, later=1)
    message = SimpleNamespace(role="user", content="Hi", attachments=("x",))
    sent = SimpleNamespace(
        model="a/b", system="S", messages=(message,), settings=settings, prefill="", stop=(), tools=1
    )
    assert digest_of(sent, 1) == "e0be3fe193112bebcb032c5c132d801d"  # as the first release hashed it
