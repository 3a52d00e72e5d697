"""Erasing a learner, old answers or a whole course, from the database, memory and Redis."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from functools import partial

import orjson
import sqlalchemy as sa
from pydantic import TypeAdapter

from app.errors import NotFoundError
from app.fields import Id
from app.store import courses, deletion, keys, log, names, removal, runs
from app.store.stream import DEAD_LETTERS, STREAM, Entry
from app.tracking.hub import Hub
from app.tracking.ledger import CORRECTION, Ledger
from app.tracking.state import CourseState
from app.tracking.transaction import Transaction

_ID = TypeAdapter(Id)


def _remove(
    transaction: Transaction,
    course: str,
    chosen: removal.Condition,
    affected: Collection[int],
    erased: Collection[int],
) -> None:
    connection, state = transaction.connection, transaction.state
    numbers = state.ledger.with_aliases(erased)
    keys.delete_tokens(connection, course, state.learners.label_all(numbers))
    names.anonymise_learners(connection, state.id, numbers)
    removal.remove(connection, state.position._replace(head=state.position.head + 1), chosen)
    transaction.emit(CORRECTION, {"learners": sorted(affected), "erased": numbers, "buried": True})
    runs.request(connection, state.id)  # which deletes the rows and the snapshots that had them


def _erase(transaction: Transaction, course: str, label: str) -> None:
    number = transaction.state.require_learner(label)
    numbers = transaction.state.ledger.with_aliases([number])
    theirs = log.of_learners(transaction.connection, numbers, transaction.state.position.head)
    _remove(transaction, course, theirs, [number], [number])


def _ids_of(state: CourseState, label: str) -> list[str]:
    number = state.find_learner(label)
    return state.learners.label_all(state.ledger.with_aliases([number])) if number else [label]


def _is_about(labels: Collection[str], entry: Entry) -> bool:
    try:
        return _ID.validate_python(orjson.loads(entry.response)["learner"]) in labels
    except (ValueError, TypeError, KeyError):
        # Too broken to say whose it is, so any mention counts.
        return any(label.encode() in entry.response for label in labels)


async def erase_learner(hub: Hub, course: str, label: str) -> None:
    """Redis goes first: if it is away, nothing is half done and the call can be repeated."""
    if hub.stream:
        labels = await hub.read(course, partial(_ids_of, label=label))
        await hub.stream.delete(course, partial(_is_about, labels), STREAM, DEAD_LETTERS)
    await hub.write(course, partial(_erase, course=course, label=label))
    await asyncio.to_thread(hub.database.scrub)


def _survey(
    connection: sa.Connection, course: int, ledger: Ledger, before: int
) -> tuple[dict[str, int], set[int], set[int]]:
    """The counts to report, the learners with old answers, and those who have no others."""
    tally = removal.tally(connection, course, removal.older_than(before))
    affected = {ledger.resolve(learner) for learner, (old, _) in tally.items() if old}
    staying = {ledger.resolve(learner) for learner, (old, all_) in tally.items() if old < all_}
    counts = {
        "responses": sum(old for old, _ in tally.values()),
        "learners": len(affected - staying),
    }
    return counts, affected, affected - staying


def _purge(transaction: Transaction, course: str, before: int) -> dict[str, int]:
    state = transaction.state
    counts, affected, erased = _survey(transaction.connection, state.id, state.ledger, before)
    if affected:
        _remove(transaction, course, removal.older_than(before), affected, erased)
    return counts


async def purge(hub: Hub, course: str, before: int, dry_run: bool) -> dict[str, int]:
    """Erase the answers older than `before`, and the learners who are left with none."""

    def count(connection: sa.Connection) -> dict[str, int]:
        head = courses.require(connection, course)
        return _survey(connection, head.id, Ledger.read(connection, head.id, head.head), before)[0]

    if dry_run:  # it reads the whole log, for which the course's answers need not wait
        return await hub.sql(count)
    if hub.stream:
        await hub.stream.delete(course, lambda e: e.milliseconds * 1_000 < before, DEAD_LETTERS)
    counts = await hub.write(course, partial(_purge, course=course, before=before))
    await asyncio.to_thread(hub.database.scrub)
    return counts


async def delete_course(hub: Hub, course: str) -> None:
    def begin(connection: sa.Connection) -> int:
        number = courses.require(connection, course, lock=True).id
        deletion.begin(connection, number)
        keys.delete_tokens(connection, course)
        return number

    if hub.stream:
        await hub.stream.delete(course, lambda _: True, STREAM, DEAD_LETTERS)
    number = await hub.sql(begin, write=True)
    with suppress(NotFoundError):
        await hub.read(course, lambda _: None)  # finding it gone drops it from memory
    await asyncio.to_thread(deletion.finish, hub.database, number)
