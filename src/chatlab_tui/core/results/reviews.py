"""The result of a review. It is read from the answers, so a review that was cut short has one too."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec.structs import replace

from chatlab_tui.core.cast import Setup
from chatlab_tui.core.errors import InputError
from chatlab_tui.core.games.due import answer_among, is_given, texts_by_speaker
from chatlab_tui.core.games.record import Entry, record_of
from chatlab_tui.core.history.path import ReversiblePath
from chatlab_tui.core.results.games import GameReading
from chatlab_tui.core.results.parts import Result
from chatlab_tui.core.review.dismissals import dismissals_in
from chatlab_tui.core.review.ledger import Answers, Ledger
from chatlab_tui.core.review.markdown import as_markdown
from chatlab_tui.core.review.questions import CHECKS_SCHEMA
from chatlab_tui.core.review.records import Report, subject_in
from chatlab_tui.core.review.referee import CHECK, FIND


def _answers(prompt: Entry, names: dict[str, str]) -> Answers:
    assert prompt.game.question
    answers = {}
    for speaker in prompt.game.question.forms:
        given = [reply for reply in prompt.replies if reply.speaker == speaker and is_given(reply)]
        answers[names.get(speaker, "")] = answer_among(given)
    return answers


def _report_of(record: Sequence[Entry], path: ReversiblePath) -> Report:
    start = record[0].game.game_start
    assert start
    names = {player.id: player.name for player in start.players}
    ledger = Ledger(subject_in(start.protocol.options), list(names.values()))
    prompts = [entry for entry in record if entry.game.question]
    for prompt in prompts:
        if prompt.game.phase == FIND:
            tries = {names.get(speaker, ""): texts for speaker, texts in texts_by_speaker(prompt).items()}
            ledger.take_findings(prompt.game.round, _answers(prompt, names), tries)
    checks = [prompt for prompt in prompts if prompt.game.phase == CHECK and _asks_for_checks(prompt)]
    for batch, prompt in zip(ledger.batches, checks, strict=False):
        ledger.take_checks(batch, _answers(prompt, names))
    since_start = takewhile(lambda message: message.id > record[0].message.id, reversed(path))
    return ledger.report(dismissals_in(since_start))


def _asks_for_checks(prompt: Entry) -> bool:
    """An imported game may have a phase of that name with answers of any shape."""
    return all(reply.game and reply.game.form.schema == CHECKS_SCHEMA for reply in prompt.replies)


def review_result(setup: Setup, record: Sequence[Entry], path: ReversiblePath, stop_detail: str) -> Result:
    """`stop_detail` says why the run ended early, if it did."""
    try:
        report = _report_of(record, path)
    except InputError as error:
        return Result(problems=(f"The review cannot be read: {error}",))
    has_ended = record[-1].game.kind == "end"
    problems = [*GameReading(setup, record).reply_problems(), *report.problems]
    if not has_ended:
        problems.append("The review did not reach its end.")
    if stop_detail and not any(stop_detail in problem for problem in problems):
        problems.append(stop_detail)
    is_complete = report.complete and has_ended and not stop_detail
    result = result_from(replace(report, complete=is_complete, problems=tuple(problems)))
    return replace(result, messages=(record[-1].message,)) if has_ended else result


def result_from(report: Report) -> Result:
    return Result(
        output=as_markdown(report), complete=report.complete, problems=report.problems, review=report
    )


def last_review(setup: Setup, path: ReversiblePath) -> Report | None:
    """Return the report of the last review on the path, whatever has been said since."""
    for message in reversed(path):
        if message.game and message.game.game_start and message.game.game_start.protocol.is_review:
            return review_result(setup, record_of(reversed(path), message.id), path, "").review
    return None
