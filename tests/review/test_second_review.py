"""A review that follows another of the same branch."""

from pathlib import Path

import pytest

from chatlab_tui.app.lab import Lab
from chatlab_tui.core.errors import InputError
from tests.support.reviewing import BUGGY, DIVIDE, SKIP, dismissed, finding, panel, reviewed, reviewer

FIXED_SKIP = BUGGY.replace("[1:]", "")


async def review(*found, check=lambda text: "real", **selection):
    return (await reviewed(panel(ann=reviewer(*found, check=check)), **selection)).review


def seen(report):
    return {f.main.quote: f.seen for f in report.findings}


@pytest.mark.slow
async def test_findings_are_new_open_or_fixed_and_keep_their_ids(repo):
    first = await review(finding(SKIP), finding(DIVIDE))
    repo.write("cart.py", "import os\n\n" + FIXED_SKIP)
    second = await review(finding("import os", severity="low"), check=lambda text: None)
    assert seen(second) == {SKIP: "fixed", DIVIDE: "open", "import os": "new"}
    (still,) = second.fails("high")
    assert (still.id, still.main.line, still.state) == (first.findings[1].id, 8, "confirmed")
    assert seen(await review()) == {DIVIDE: "open", "import os": "open"}


async def test_a_reworded_finding_is_the_same_one(repo):
    (first,) = (await review(finding(SKIP, "Off by one."))).findings
    (second,) = (await review(finding("items[1:]", "The first is lost."))).findings
    assert (second.id, second.seen) == (first.id, "open")


async def test_merged_findings_stay_merged(repo):
    found = finding(SKIP, "One."), finding(SKIP, "Two."), finding(DIVIDE, "Three.")
    await review(*found, check=lambda text: {"verdict": "real", "same_as": "F1"})
    (merged,) = (await review(*found)).findings
    assert (merged.seen, sorted(claim.text for claim in merged.claims)) == (
        "open",
        ["One.", "Three.", "Two."],
    )


@pytest.mark.slow
async def test_a_check_can_say_that_it_is_fixed_but_only_after_a_change(repo):
    await review(finding(DIVIDE))
    repo.write("cart.py", BUGGY.replace("def mean(items):", "def mean(items):\n    items = items or [0]"))
    assert seen(await review(check=lambda text: "wrong")) == {DIVIDE: "fixed"}
    await review(finding(SKIP))
    (denied,) = (await review(check=lambda text: "wrong")).findings
    assert (denied.seen, denied.state) == ("open", "disputed")


async def test_a_quote_that_was_never_there_is_not_fixed_by_its_absence(repo):
    await review(finding("eval(text)"))
    assert seen(await review()) == {"eval(text)": "open"}


@pytest.mark.slow
async def test_a_finding_follows_a_moved_file_and_ends_with_a_deleted_one(repo):
    await review(finding(SKIP))
    Path("cart.py").rename("basket.py")
    (moved,) = (await review()).findings
    assert (moved.main.place, moved.seen) == ("basket.py:2", "open")
    Path("basket.py").unlink()
    assert seen(await review()) == {SKIP: "fixed"}


async def test_a_committed_finding_stays_open(repo):
    await review(finding(SKIP))
    repo.commit()
    repo.write("other.py", "x = 1\n")
    assert seen(await review()) == {SKIP: "open"}


@pytest.mark.slow
@pytest.mark.parametrize("narrower", ["path", "staged", "diff"])
async def test_a_narrower_review_neither_fixes_nor_forgets(repo, narrower):
    await review(finding(SKIP))
    repo.write("other.py", "x = 1\n")
    repo.git("add", "other.py")
    selection = {
        "path": {"paths": ("other.py",)},
        "staged": {"staged": True},
        "diff": {"diff": repo.git("diff", "--cached")},
    }
    assert seen(await review(**selection[narrower])) == {}
    assert seen(await review()) == {SKIP: "open"}


@pytest.mark.slow
async def test_a_review_that_failed_forgets_nothing(repo):
    await review(finding(SKIP))
    await reviewed(panel(ann=reviewer(says="Hm.", check="Hm.")))
    assert seen(await review()) == {SKIP: "open"}


async def test_another_branch_starts_afresh(repo):
    await review(finding(SKIP))
    repo.git("checkout", "-qb", "other")
    assert seen(await review()) == {}


@pytest.mark.slow
async def test_a_dismissed_finding_stays_dismissed_however_it_is_worded(repo):
    (first,) = (await review(finding(SKIP))).findings
    await dismissed(first.id, "The first is a header.")
    repo.write("cart.py", "\n" + BUGGY)
    await review()
    models = panel(
        ann=reviewer(finding(SKIP, "Off by one.")), bob=reviewer(finding("items[1:]", "One is lost."))
    )
    report = (await reviewed(models)).review
    assert [(f.id, f.seen, f.reason) for f in report.findings] == [
        (first.id, "dismissed", "The first is a header.")
    ]
    assert not report.fails("low") and len(models.requests) == 2

    repo.git("checkout", "-qb", "other")
    assert seen(await review(finding(SKIP))) == {SKIP: "dismissed"}


@pytest.mark.slow
async def test_deleting_the_note_takes_a_dismissal_back(repo, sit):
    (first,) = (await review(finding(SKIP))).findings
    await dismissed(first.id[:4])
    table = await sit(store=Lab().library.open())
    assert seen(table.reader.result().review) == seen(await review()) == {SKIP: "dismissed"}
    table.me.delete(table.last.id)
    assert seen(await review()) == {SKIP: "open"}
    with pytest.raises(InputError, match="No recent review"):
        await dismissed("00000000")
