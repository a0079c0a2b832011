"""A stored recipe goes on giving the request that was sent, whatever is added to chatlab later."""

from types import SimpleNamespace

from msgspec.structs import replace

from chatlab_tui.core.prompts import version_1, views


def test_the_hash_of_version_1_ignores_fields_that_it_does_not_know():
    settings = SimpleNamespace(temperature=0.5, max_tokens=None, effort=None, extra={"b": 1, "a": 2}, later=1)
    message = SimpleNamespace(role="user", content="Hi", attachments=("x",))
    sent = SimpleNamespace(
        model="a/b", system="S", messages=(message,), settings=settings, prefill="", stop=(), tools=1
    )
    assert version_1.digest(sent) == "e0be3fe193112bebcb032c5c132d801d"  # as the first release hashed it


async def test_each_reply_is_rebuilt_by_the_version_that_made_it(sit, monkeypatch):
    table = await sit(messages=[("User", "Hi")])
    old = await table.ask("Ann")
    shouting = SimpleNamespace(
        pieces=version_1.pieces,
        request=lambda *given: replace(version_1.request(*given), system="SHOUT"),
        digest=lambda sent: "2:" + version_1.digest(sent),
    )
    monkeypatch.setitem(views.RENDERERS, 99, shouting)
    monkeypatch.setattr(views, "VERSION", 99)
    new = await table.ask("Ann")
    rebuilt = [table.room.past_request(reply.id) for reply in (old, new)]
    assert [seen.request.system for seen in rebuilt] == [table.models.requests[0].system, "SHOUT"]
    assert all(seen.exact for seen in rebuilt)
