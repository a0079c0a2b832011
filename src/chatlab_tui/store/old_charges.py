"""Filling the table `charges` from formats 1 and 2. As part of a migration, it uses none of core's structs.

Those formats kept a total for each speaker, and a model, a time and a cost on each reply. What a total has
beyond its replies was spent on retries, summaries and moderators, and is dated at the conversation's end.
"""

import hashlib
import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

_CLOCK_SLACK = 60  # seconds by which a clock may have been set back
_ROUNDING = 1e-9  # dollars


class _Amount(NamedTuple):
    requests: int = 0
    input: int = 0
    output: int = 0
    cost: float = 0
    unpriced: int = 0

    def plus(self, other: "_Amount") -> "_Amount":
        return _Amount._make(mine + theirs for mine, theirs in zip(self, other, strict=True))

    def beyond(self, other: "_Amount") -> "_Amount":
        """Returns by how much each figure exceeds the other's."""
        excess = _Amount._make(max(mine - theirs, 0) for mine, theirs in zip(self, other, strict=True))
        return excess._replace(cost=0) if excess.cost < _ROUNDING else excess


class _Request(NamedTuple):
    fingerprint: bytes  # the same in all its copies
    speaker: str
    time: float
    model: str
    amount: _Amount


class _Conversation(NamedTuple):
    key: int
    id: str
    created: float  # a duplicate, or an export that was imported again, keeps its original's
    updated: float
    source: str | None


def record_old_charges(connection: sqlite3.Connection) -> None:
    recorder = _Recorder(connection)
    rows = connection.execute("SELECT key, id, created, updated, source FROM conversations ORDER BY key")
    for row in rows.fetchall():
        recorder.record(_Conversation(*row))
    recorder.record_verdicts()


def _amount_of(spend: dict[str, Any]) -> _Amount:
    usage = spend.get("usage", {})
    return _Amount(
        spend.get("requests", 0),
        usage.get("input", 0),
        usage.get("output", 0),
        spend.get("cost", 0),
        spend.get("unpriced", 0),
    )


class _Recorder:
    """Give it the conversations in the order in which they were stored."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._newest = 0.0  # the latest creation so far; nothing after it was stored any earlier
        self._seen: set[bytes] = set()
        self._extras: dict[tuple[float, str], _Amount] = defaultdict(_Amount)  # by creation and speaker

    def record(self, conversation: _Conversation) -> None:
        stored_after = self._newest - _CLOCK_SLACK
        self._newest = max(self._newest, conversation.created)

        explained: dict[str, _Amount] = defaultdict(_Amount)
        models: dict[str, set[str]] = defaultdict(set)
        for request in {found.fingerprint: found for found in self._requests(conversation)}.values():
            explained[request.speaker] = explained[request.speaker].plus(request.amount)
            models[request.speaker].add(request.model)
            # What is older than the conversation's place here came with a copy or an import.
            if request.fingerprint not in self._seen and request.time >= stored_after:
                self._insert(request.time, request.model, conversation.id, request.amount)
            self._seen.add(request.fingerprint)

        came_with_totals = conversation.source is None and conversation.created < stored_after
        totals = self._connection.execute(
            "SELECT speaker, body FROM spend WHERE conversation = ?", [conversation.key]
        )
        for speaker, body in totals.fetchall():
            family = (conversation.created, speaker)
            if came_with_totals and family not in self._extras:  # its original is not here
                continue
            extra = _amount_of(json.loads(body)).beyond(explained[speaker]).beyond(self._extras[family])
            self._extras[family] = self._extras[family].plus(extra)
            # The speaker "" is the moderator, whose model was not recorded.
            model = next(iter(models[speaker])) if speaker and len(models[speaker]) == 1 else ""
            self._insert(conversation.updated, model, conversation.id, extra)

    def _requests(self, conversation: _Conversation) -> Iterator[_Request]:
        """Yields the replies and summaries that chatlab asked for, on all branches, the newest first."""
        sql = "SELECT body FROM messages WHERE conversation = ? ORDER BY id DESC"
        for (body,) in self._connection.execute(sql, [conversation.key]):
            message = json.loads(body)
            speaker = message["speaker"]
            reply = message.get("reply", {})
            if "recipe" in reply and "usage" in reply:
                made = reply
                identity = [reply["recipe"], reply.get("seconds")]
            elif "summary" in message:
                made = message["summary"]
                identity = [made, message["created"]]
                if not made.get("basis"):  # one for a person is charged to no agent
                    speaker = ""
            else:
                continue
            amount = _amount_of(made)._replace(requests=1, unpriced=int("cost" not in made))
            fingerprint = hashlib.sha256(json.dumps([conversation.created, speaker, identity]).encode())
            yield _Request(fingerprint.digest()[:12], speaker, message["created"], made["model"], amount)

    def record_verdicts(self) -> None:
        """A verdict names its judge only by a hash, so the model is known where its experiment has one."""
        judge_models = {}
        for experiment, body in self._connection.execute("SELECT id, body FROM experiments").fetchall():
            models: set[str] = set()
            for condition in json.loads(body).get("conditions", ()):
                models.update(judge.get("model", "") for judge in condition.get("judges", ()))
            if len(models) == 1:
                judge_models[experiment] = models.pop()
        sql = (
            "SELECT id, updated, runs.experiment, body FROM verdicts JOIN runs USING (conversation) "
            "JOIN conversations ON conversations.key = conversation"
        )
        for conversation_id, updated, experiment, body in self._connection.execute(sql).fetchall():
            amount = _amount_of(json.loads(body).get("spend", {}))
            self._insert(updated, judge_models.get(experiment, ""), conversation_id, amount)

    def _insert(self, time: float, model: str, conversation_id: str, amount: _Amount) -> None:
        if any(amount):
            sql = "INSERT INTO charges VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
            self._connection.execute(sql, (time, model, conversation_id, *amount))
