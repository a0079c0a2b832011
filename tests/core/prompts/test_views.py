import asyncio
import re
import tempfile
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chatlab_tui.core import inspection
from chatlab_tui.core.commands import Regenerate
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.prompts.digest import digest_of
from chatlab_tui.core.prompts.views import OPEN_CUE
from chatlab_tui.store.library import Library
from tests.support.openings import archive
from tests.support.scripted import Scripted
from tests.support.table import Table, opened

TALK = [("User", "Hello"), ("Ann", "One"), ("Bob", "Two"), ("Cy", "Three")]


def cast(view):
    return [{"name": "Ann", "view": view, "system": "Be brief."}, "Bob", "Cy"]


async def test_the_group_view(sit):
    table = await sit(agents=cast("group"), messages=TALK, premise="It is 1816.")
    await table.ask("Ann")
    assert table.sent == [
        ("user", "[User]: Hello"),
        ("assistant", "One"),
        ("user", "[Bob]: Two\n\n[Cy]: Three"),
    ]
    system = table.models.requests[0].system
    assert system.startswith("It is 1816.\n\nBe brief.\n\nYou are Ann")
    assert "User, " in system or ", User" in system
    assert "Bob, Cy" in system


async def test_the_direct_view(sit):
    table = await sit(agents=cast("direct"), messages=TALK, premise="It is 1816.")
    await table.ask("Ann")
    assert table.sent == [("user", "Hello"), ("assistant", "One"), ("user", "Two\n\nThree")]
    assert table.models.requests[0].system == "It is 1816.\n\nBe brief."


async def test_the_script_view(sit):
    table = await sit(agents=cast("script"), messages=TALK)
    await table.ask("Ann")
    assert table.sent == [("user", "[User]: Hello\n\n[Ann]: One\n\n[Bob]: Two\n\n[Cy]: Three")]


async def test_a_deleted_middle_message_leaves_roles_alternating_and_labels_kept(sit):
    table = await sit(agents=cast("group"), messages=TALK)
    table.me.delete(2)
    await table.ask("Ann")
    assert table.sent == [("user", "[User]: Hello\n\n[Bob]: Two\n\n[Cy]: Three")]


async def test_a_renamed_agent_and_her_namesake_each_keep_their_turns(sit):
    table = await sit("Old.", "New.")
    await table.ask("Ann")
    table.me.change_speaker(table.id("Ann"), name="Zoe")
    table.me.add_agent("Ann", model="ollama/m")
    await table.ask("Ann")
    assert table.sent == [("user", "[Zoe]: Old.")]
    await table.ask("Zoe")
    assert table.sent[1:] == [("assistant", "Old."), ("user", "[Ann]: New.")]


async def test_someone_who_left_is_not_taken_for_a_newcomer_of_that_name(sit):
    table = await sit(messages=[("Ann", "Old.")])
    table.me.change_speaker(table.id("Ann"), removed=True)
    table.me.add_agent("Ann", model="ollama/m")
    await table.ask("Ann")
    assert table.sent == [("user", "[Ann (left)]: Old.")]


@pytest.mark.parametrize("view", ["group", "direct", "script"])
async def test_requests_only_grow_at_the_end(sit, view):
    table = await sit(agents=cast(view))
    for name in ("Ann", "Ann", "Bob", "Ann", "Cy", "Bob", "Ann", "Ann"):
        await table.ask(name)
    own = [r for r in table.models.requests if r.system.startswith("Be brief.")]
    flat = [r.system + "".join(f"<{turn.role}>{turn.content}" for turn in r.messages) for r in own]
    assert len(flat) == 5
    assert all(later.startswith(earlier) for earlier, later in pairwise(flat))


KINDS = "post whisper note ask ask all edit delete hide rename prompt view undo regenerate branch run"
STEPS = st.lists(
    st.tuples(st.sampled_from(KINDS.split()), st.integers(0, 99), st.integers(0, 99)), max_size=25
)


async def play(steps, folder):
    """Returns the requests that were sent, and those of all replies as rebuilt at the end."""
    store = Library(Path(folder, "db")).create(archive(cast("group"), run={"order": "moderator"}))
    async with opened(store, models := Scripted()) as room:
        table = Table(room)
        me = table.me
        for number, (kind, a, b) in enumerate(steps):
            agents, messages = table.reader.setup.agents, list(table.reader.scan())
            agent, other = agents[a % 3], agents[b % 3]
            target = messages[b % len(messages)] if messages else None
            if kind == "post":
                me.post(f"public {number}", agent.id if b % 2 else "")
            elif kind in ("whisper", "note"):
                audience = (agent.id, other.id) if kind == "whisper" else ()
                me.post(f"secret<{','.join(audience)}>", audience=audience)
                if audience and b % 2:
                    models.script.append(f"secret<{','.join(audience)}> indeed")
                    await table.ask(agent.name, audience=audience)
            elif kind in ("ask", "all"):
                models.script.extend([" ", " "] if b % 7 == 0 and kind == "ask" else [])
                await table.ask(*(s.name for s in (agents if kind == "all" else [agent])))
            elif kind in ("rename", "prompt", "view"):
                field = {"rename": "name", "prompt": "system"}.get(kind, "view")
                value = ["group", "direct", "script"][b % 3] if kind == "view" else f"{kind}{number}"
                me.change_speaker(agent.id, **{field: value})
            elif kind == "run":
                await room.run(2)
            elif kind == "undo":
                try:
                    me.undo()
                except InputError:
                    continue
            elif target and kind == "edit":
                me.edit(target.id, f"{target.text} edited {number}")
            elif target and kind == "regenerate":
                await table.do(Regenerate(target.id, me.id, agent.id))
            elif target:
                {"delete": me.delete, "branch": me.branch, "hide": lambda m: me.toggle(m, "hidden")}[kind](
                    target.id
                )
        rebuilt = [room.past_request(m.id) for m in table.reader.tree() if m.generation]
        return models.requests, rebuilt


@pytest.mark.slow
@settings(max_examples=60)
@given(STEPS)
def test_any_history_gives_valid_private_and_reproducible_requests(steps):
    with tempfile.TemporaryDirectory() as folder:
        requests, rebuilt = asyncio.run(play(steps, folder))
    for request in requests:
        roles = [turn.role for turn in request.messages]
        assert roles == ["user", "assistant"] * (len(roles) // 2) + ["user"]
        assert all(turn.content.strip() for turn in request.messages)
        listener = request.cache_key.partition("-")[2] or "the moderator"
        for audience in re.findall(r"secret<(.*?)>", request.system + str(request.messages)):
            assert listener in audience.split(",")
    sent = {digest_of(request, 2) for request in requests}
    assert all(past.exact and digest_of(past.request, 2) in sent for past in rebuilt)


async def test_seeing_as_a_direct_agent_shows_no_names_and_no_secrets(sit):
    whisper = {"speaker": "User", "text": "Psst", "to": ["Bob"]}
    table = await sit(agents=cast("direct"), messages=[("Ann", "One"), whisper, ("Bob", "Two")])
    seen = await table.room.next_request(table.id("Ann"))
    setup, messages = inspection.as_known(seen)
    assert [(setup.speaker(m.speaker).name, m.text) for m in messages] == [
        ("System prompt", "Be brief."),
        ("Cue", OPEN_CUE),
        ("Ann", "One"),
        ("The other person", "Two"),
    ]
    assert [m.text for m in seen.left_out["whispered to others"].newest] == ["Psst"]
