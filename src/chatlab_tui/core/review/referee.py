"""The referee of a review. It finds, pools and checks, and writes the report itself."""

from chatlab_tui.core.game_types import REVIEW_REFEREE, GameProtocol
from chatlab_tui.core.games.game import Game
from chatlab_tui.core.review import questions
from chatlab_tui.core.review.ledger import Ledger
from chatlab_tui.core.review.markdown import as_markdown
from chatlab_tui.core.review.records import Subject, subject_in

FIND = "find"
CHECK = "check"


def review_protocol(subject: Subject) -> GameProtocol:
    return GameProtocol(name="review", referee=REVIEW_REFEREE, options=subject.as_options(), drop_failed=True)


async def review(game: Game) -> str:
    """Each question sees no other, so a reviewer is blind, and a checker has a fresh context."""
    subject = subject_in(game.options)
    ledger = Ledger(subject, game.players)
    for number, part in enumerate(ledger.parts, 1):
        game.round = number
        prompt = questions.find_prompt(subject, part.text, number, len(ledger.parts))
        answers = await game.ask(
            game.players, prompt, schema=questions.FINDINGS_SCHEMA, phase=FIND, together=True, sees=()
        )
        ledger.take_findings(number, answers, game.texts)

    for number, batch in enumerate(ledger.batches, 1):
        game.round = number
        prompt = questions.check_prompt(subject, batch.texts)
        checkers = batch.checkers(game.players)
        answers = await game.ask(
            checkers, prompt, schema=questions.CHECKS_SCHEMA, phase=CHECK, together=True, sees=()
        )
        ledger.take_checks(batch, answers)
    return as_markdown(ledger.report())
