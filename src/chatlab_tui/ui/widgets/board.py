"""The lines of a game's board, for the side panel and for the board's own page."""

from textual.content import Content
from textual.widget import Widget

from chatlab_tui.core.events import PeopleHere
from chatlab_tui.core.games.board import Board, Moves, Standing
from chatlab_tui.text import one_line
from chatlab_tui.text.lines import plain, wrap
from chatlab_tui.ui.widgets.bars import colored, muted, spread

_GAP = "   "


class BoardLines:
    """Each method gives one part of the board, with a blank line before it where one is needed."""

    def __init__(self, widget: Widget, board: Board, people: PeopleHere, person: str, width: int) -> None:
        """`person` is the id of the one who is looking."""
        self._widget = widget
        self._board = board
        self._people = people
        self._person = person
        self._width = max(width, 8)

    def _heading(self, text: str) -> list[Content]:
        return [Content(), muted(self._widget, one_line(text).upper()).stylize("bold")]

    def _wrapped(self, text: str) -> list[Content]:
        return [Content(plain(row)) for row, _ in wrap(((one_line(text), 0),), self._width)]

    def status(self) -> list[Content]:
        return [line.stylize("bold") for line in self._wrapped(self._board.status)]

    def players(self) -> list[Content]:
        standings = self._board.standings
        still_in = [standing for standing in standings if not standing.is_out]
        heading = "Players"
        if len(still_in) < len(standings):
            heading += f" · {len(still_in)} of {len(standings)} in"
        if any(standing.score is not None for standing in standings):
            heading += " · scores"
        return self._heading(heading) + [self._player(standing) for standing in standings]

    def _player(self, standing: Standing) -> Content:
        agent = standing.agent
        remarks = []
        if standing.is_out:
            name = muted(self._widget, f"✗ {one_line(agent.name)}")
            remarks.append("out")
        else:
            name = colored(self._widget, agent, f"● {one_line(agent.name)}", bold=True)
        if holder := self._holder(standing):
            remarks.append(holder)
        right = Content.styled(" · ".join(remarks), "$accent")
        if standing.score is not None:
            right += f"  {standing.score}"
        return spread(name, right, self._width)

    def _holder(self, standing: Standing) -> str:
        """Who plays this seat, if a person has taken it."""
        agent = standing.agent
        if not agent.player:
            return ""
        if agent.player == self._person:
            return "you"
        if agent.player in self._people.others:
            return "a person"
        if agent.id in self._people.seat_waits:
            return f"model in {self._people.seat_waits[agent.id]} s"
        return "model stands in" if agent.model_stands_in else "left"

    def secrets(self) -> list[Content]:
        if not self._board.secrets:
            return []
        lines = self._heading("Your secrets")
        for secret in self._board.secrets:
            lines += self._wrapped(secret)
        return lines

    def history(self) -> list[Content]:
        """The moves and votes, newest first."""
        lines = []
        for moves in reversed(self._board.history):
            lines += self._heading(f"Round {moves.round} · {moves.phase}")
            lines += self._moves(moves)
        return lines

    def _moves(self, moves: Moves) -> list[Content]:
        lines = []
        if moves.tally and moves.tally.totals:
            totals = ", ".join(f"{answer} {total:g}" for answer, total in moves.tally.totals.items())
            lines += [line.stylize("$accent") for line in self._wrapped(f"Result: {totals}")]
        answers = []
        for name, words in moves.answers:
            answers += self._wrapped(f"{name} → {words}")
        return lines + self._in_columns(answers)

    def _in_columns(self, cells: list[Content]) -> list[Content]:
        widest = max((cell.cell_length for cell in cells), default=0)
        per_line = max(1, (self._width + len(_GAP)) // (widest + len(_GAP)))
        if widest > self._width // 2:
            per_line = 1
        padded = [cell.truncate(widest, pad=True) for cell in cells]
        return [Content(_GAP).join(padded[at : at + per_line]) for at in range(0, len(padded), per_line)]
