"""The events other than answers, and what each does to a course's state."""

import copy
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from app.store.log import Event
from app.tracking.ledger import CORRECTION
from app.tracking.state import CourseState

_REFOLDED_AT_ONCE = 1_000

TAGS = "tags"  # payload: [[item, [skill, ...]], ...]
VERSION = "version"  # payload: an Activation. A state cannot follow it, and is loaded anew
DESCRIBED = "described"  # nothing for the model; it moves the head, so that others see new ids


def tags_event(sequence: int, tags: Mapping[int, Sequence[int]]) -> Event:
    return Event(sequence, TAGS, list(tags.items()))


def apply(connection: sa.Connection, state: CourseState, event: Event) -> int:
    """Returns the change in the number of valid answers."""
    if event.kind == TAGS:
        state.tag(dict(event.payload))
    return _correct(connection, state, event) if event.kind == CORRECTION else 0


def _correct(connection: sa.Connection, state: CourseState, event: Event) -> int:
    """Refold the learners concerned against today's item parameters."""
    learners, earlier, change = event.payload.get("learners", []), copy.deepcopy(state.ledger), 0
    state.ledger.note(event)
    state.model.forget(learners)
    for start in range(0, len(learners), _REFOLDED_AT_ONCE):
        some = learners[start : start + _REFOLDED_AT_ONCE]
        _, before = earlier.answers_of(connection, state.id, some, event.sequence - 1)
        _, after = state.ledger.answers_of(connection, state.id, some, event.sequence)
        state.model.absorb(after[after.time_order()], frozen=True)
        state.model.recount(before.item, after.item)
        change += len(after) - len(before)
    for learner in event.payload.get("erased", ()):
        state.learners.drop(learner)
    return change
