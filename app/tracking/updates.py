"""Ability updates for subscribers, read from the log, so each goes at its own pace."""

from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa

from app import clock
from app.store import log
from app.tracking import events
from app.tracking.ledger import CORRECTION
from app.tracking.state import CourseState

_PAGE = 1_000


class Update(NamedTuple):
    sequence: int
    is_answer: bool
    content: dict[str, Any]


def updates_after(
    connection: sa.Connection, state: CourseState, after: int, learners: Collection[int] | None
) -> tuple[list[Update], int]:
    """The next updates about these learners, or all, and the sequence number reached."""
    upto, found = min(after + _PAGE, state.position.head), []
    if upto <= after:
        return [], upto
    for row in log.stored_between(connection, state.id, after, upto):
        number = state.ledger.resolve(row.learner)
        if learners is None or number in learners:
            content = {
                "sequence": row.sequence,
                "learner": state.learners.labels[number],
                "item": state.items.labels[row.item],
                "score": row.score,
                "timestamp": clock.to_datetime(row.dated),
                "probability": row.probability,
                "ability": {"mean": row.mean, "sd": row.sd},
            }
            found.append(Update(row.sequence, True, content))
    for event in log.events_between(
        connection, state.id, after, upto, [CORRECTION, events.VERSION]
    ):
        content = {"sequence": event.sequence, "reason": event.kind}
        found.append(Update(event.sequence, False, content))
    return sorted(found, key=lambda update: update.sequence), upto
