"""What is left of a sweep, for a dry run."""

from msgspec import Struct
from msgspec.structs import replace

from chatlab_tui.core.cast import Rules, Setup
from chatlab_tui.core.events import Run
from chatlab_tui.core.experiment_types import Condition
from chatlab_tui.core.games.phases import called
from chatlab_tui.core.games.referees import players_of
from chatlab_tui.core.history.archive import Archive
from chatlab_tui.core.messages import Message
from chatlab_tui.core.prompts.trimming import estimate_tokens
from chatlab_tui.core.replies.tool_steps import MAX_STEPS
from chatlab_tui.core.running.free_talk import FreeTalk
from chatlab_tui.core.running.steps import AskModerator, RunState, Speak
from chatlab_tui.experiments.design.grid import Grid
from chatlab_tui.experiments.reports.results import Results

_REHEARSED = 1000  # rounds; beyond them, each turn is counted at its most
_RULINGS_PER_PHASE = 3  # a prompt, a tally and payoffs
_TOOL_RESULT_TOKENS = 30_000  # a guess at what the tools' results add to a request


class Workload(Struct, frozen=True):
    """The most requests that a condition can take, retries aside. A run may stop before its last turn."""

    condition: Condition
    runs: int
    replies: int
    tool_steps: int  # the requests of replies after their first
    summaries: int
    moderations: int
    verdicts: int

    @property
    def requests(self) -> int:
        return self.replies + self.tool_steps + self.summaries + self.moderations + self.verdicts


def requests_per_reply(setup: Setup) -> int:
    """Return the most requests that one reply can take. Any turn may fall to an agent with tools."""
    return MAX_STEPS if any(agent.tools for agent in setup.unmuted) else 1


def _most_summaries(opening: Archive) -> int:
    """Return the most requests for summaries in one run.

    Each takes in at least one more message for its agent, or else fails, which it can do once a turn.
    """
    setup = opening.setup
    agents = [agent for agent in setup.unmuted if setup.memory_model(agent)]
    if not agents:
        return 0
    turns = most_turns(setup)
    messages = len(opening.messages) + turns
    if setup.protocol:
        messages += 1 + _RULINGS_PER_PHASE * len(setup.protocol.phases) * setup.protocol.rounds
    return len(agents) * messages + turns


def most_input(opening: Archive) -> int:
    """Estimate the tokens of a run's largest request, leaving out the replies that the run adds."""
    setup = opening.setup
    tokens = estimate_tokens(setup.premise)
    tokens += max((estimate_tokens(agent.system) for agent in setup.unmuted), default=0)
    for message in opening.path():
        tokens += estimate_tokens(message.text)
        tokens += sum(attachment.media_tokens for attachment in message.attachments)
    if requests_per_reply(setup) > 1:
        tokens += _TOOL_RESULT_TOKENS
    return tokens


def most_turns(setup: Setup) -> int:
    """Of one run. 0 if only a referee knows."""
    if not (protocol := setup.protocol):
        return setup.turns
    if protocol.referee:
        return setup.rules.turns or 0
    roles = {player.name: player.role for player in players_of(setup)}
    replies = sum(len(roles if phase.who is None else called(phase.who, roles)) for phase in protocol.phases)
    return min(protocol.rounds * replies, setup.turns)


def _rehearse(opening: Archive, done: int) -> tuple[int, int]:
    """The replies and the moderator's choices that are left after `done` turns, if nothing ends the run."""
    if opening.setup.protocol:
        return max(most_turns(opening.setup) - done, 0), 0
    rules = replace(opening.setup.rules, stop_phrases=(), stop_on_loop=False)
    setup, path, run, choices = (
        replace(opening.setup, rules=rules),
        opening.path(),
        Run(turns=opening.setup.turns, done=done),
        0,
    )
    for _ in range(_REHEARSED):
        step = FreeTalk().next_step(RunState(setup, path, run))
        if not isinstance(step, Speak | AskModerator):
            return run.done - done, choices
        agents = step.agents if isinstance(step, Speak) else [step.fallback]
        path += (Message(id=0, parent=0, speaker=agent.id, text="…", created=0) for agent in agents)
        run, choices = replace(run, done=run.done + len(agents)), choices + isinstance(step, AskModerator)
    moderated = rules.order == "moderator" and len(setup.unmuted) > 1
    return run.turns - done, choices + (run.turns - run.done) * moderated


def workloads(grid: Grid, results: Results) -> list[Workload]:
    """Every row is taken to need as many turns as the first."""
    found, known = [], dict[tuple[Rules, int, int, int], tuple[int, int]]()
    for group in results.groups:
        condition, runs = group.condition, grid.design.runs_each - group.finished - group.refused
        opening, replies, moderations = grid.opening(condition, 1), 0, 0
        begun = [trial.result.turns for trial in group.trials if not trial.ended]
        for done in begun + [0] * (runs - len(begun)):
            if (
                kind := (opening.setup.rules, len(opening.setup.unmuted), most_turns(opening.setup), done)
            ) not in known:
                known[kind] = _rehearse(opening, done)
            replies, moderations = replies + known[kind][0], moderations + known[kind][1]
        verdicts = runs * len(condition.judges) + sum(t.unasked + t.failed for t in group.tallies)
        tool_steps = replies * (requests_per_reply(opening.setup) - 1)
        summaries = runs * _most_summaries(opening)
        found.append(Workload(condition, runs, replies, tool_steps, summaries, moderations, verdicts))
    return found
