"""Bringing a course's state up to its log."""

import sqlalchemy as sa

from app.store import log, snapshots
from app.store.courses import Head
from app.tracking import events
from app.tracking.state import CourseState, snapshot_tag
from models.tracker import Tracker


def load(connection: sa.Connection, head: Head) -> CourseState:
    """Start from the snapshot, if there is a sound one, and replay the rest."""
    sequence, arrays = snapshots.load(connection, head.id, snapshot_tag(head)) or (0, None)
    state = CourseState(head._replace(head=sequence), Tracker(arrays=arrays))
    state.snapshot_sequence = sequence
    catch_up(connection, state, head)
    return state


def leads_to(connection: sa.Connection, position: Head, head: Head) -> bool:
    """Whether replaying from `position` reaches `head`. After a restore from backup, it may not."""
    if position == head:
        return True
    if snapshot_tag(position) != snapshot_tag(head):
        return False
    return log.stamp_at(connection, head.id, position.head) == position.stamp


def catch_up(connection: sa.Connection, state: CourseState, head: Head) -> None:
    state.load_names(connection)
    for after, upto in log.pages(state.position.head, head.head):
        sequences, answers = log.answers_between(connection, head.id, after, upto)
        done = 0
        for event in log.events_between(connection, head.id, after, upto):
            before = int(sequences.searchsorted(event.sequence))
            state.model.learn(answers[done:before])
            events.apply(state, event)
            done = before
        state.model.learn(answers[done:])
    state.position = head
