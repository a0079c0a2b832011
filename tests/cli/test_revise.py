"""The bundled protocol `revise`."""

import pytest

import chatlab_tui
from tests.support.fake_vendors import Fail
from tests.support.terminal import chatlab


def staged(fake, accepts_from):
    """Each critic accepts from the draft with its number on."""
    drafts = []

    def answer(request):
        if "You are a critic" not in request.messages[-1][1].rpartition("[Referee]: ")[2]:
            drafts.append(request)
            return f"# Notes\n\nDraft {len(drafts)} by {request.model}."
        if accepts_from[request.model] is None:
            return Fail(401)
        if len(drafts) >= accepts_from[request.model]:
            return "Fine.\ndecision: accept"
        return f"{request.model} finds it too vague.\ndecision: revise"

    fake.answer = answer
    return drafts


def revise(*agents):
    scenario = {
        "agents": [{"name": name, "model": f"lab/{name}", "role": role} for name, role in agents],
        "messages": [{"speaker": "User", "text": "Write the notes"}],
        "run": {"protocol": "revise"},
    }
    *_, stop = chatlab_tui.run(scenario)
    return stop


def test_it_goes_round_until_all_critics_accept(fake):
    drafts = staged(fake, {"b": 1, "c": 3})
    stop = revise(("a", ""), ("b", ""), ("c", ""))
    assert (stop.output, stop.complete, list(stop.problems)) == ("# Notes\n\nDraft 3 by a.", True, [])
    assert "c finds it too vague" in str(drafts[1].messages)
    assert "decision" not in str(drafts[0].messages)


def test_one_model_is_its_own_critic(fake):
    staged(fake, {"a": 2})
    assert revise(("a", "")).output == "# Notes\n\nDraft 2 by a."


@pytest.mark.parametrize("cast", [(("a", ""), ("b", "author")), (("a", "critic"), ("b", ""))])
def test_roles_choose_the_author(fake, cast):
    staged(fake, {"a": 1})
    assert revise(*cast).output == "# Notes\n\nDraft 1 by b."


def test_a_critic_who_fails_has_not_accepted(fake):
    staged(fake, {"b": 1, "c": None})
    stop = revise(("a", ""), ("b", ""), ("c", ""))
    assert (stop.output, stop.complete) == ("# Notes\n\nDraft 1 by a.", False)


@pytest.mark.slow
def test_if_they_never_accept_the_draft_is_printed_and_standard_error_says_so(fake):
    staged(fake, {"b": 1, "c": 99})
    done = chatlab("ask", "--protocol", "revise", "Write the notes", "-mlab/a", "-mlab/b", "-mlab/c")
    assert (done.returncode, done.stdout) == (0, "# Notes\n\nDraft 4 by a.\n")
    assert 'The rounds ran out, and c did not answer "decision: accept"' in done.stderr
