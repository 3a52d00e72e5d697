"""Taking answers out of the log for good.

A removed answer loses its id and features at once. The anonymous row stays until a version starts
that was replayed without it, because until then other processes need it to reach the same state.
"""

import hashlib
from collections.abc import Collection
from functools import cache

import sqlalchemy as sa

from app.store import dialects
from app.store.courses import Head
from app.store.tables import responses, tombstones

Condition = sa.ColumnElement[bool]


def older_than(instant: int) -> Condition:
    """Undated answers age from their arrival."""
    return (responses.c.timestamp < instant) | (responses.c.received < instant)


def _present(course: int) -> Condition:
    return (responses.c.course == course) & responses.c.removed.is_(None)


def tally(connection: sa.Connection, course: int, chosen: Condition) -> dict[int, tuple[int, int]]:
    """For each learner, how many of their answers are chosen, and how many they have."""
    counts = sa.func.count().filter(chosen), sa.func.count()
    query = sa.select(responses.c.learner, *counts).where(_present(course))
    rows = connection.execute(query.group_by(responses.c.learner))
    return {learner: (some, total) for learner, some, total in rows}


def digest(head: Head, text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=16, key=head.uid.encode()).hexdigest()


@cache
def _buried(is_postgres: bool) -> sa.Select[str]:
    """Built once, because after a course's first erasure every commit runs it."""
    chosen = dialects.among(is_postgres, tombstones.c.digest, "digests")
    return sa.select(tombstones.c.digest).where(
        tombstones.c.course == sa.bindparam("course"), chosen
    )


def _known(connection: sa.Connection, head: Head, digests: Collection[str]) -> set[str]:
    query = _buried(dialects.is_postgres(connection))
    found = dialects.run(connection, query, course=head.id, digests=list(digests))
    return {each for (each,) in found}


def buried(connection: sa.Connection, head: Head, ids: Collection[str]) -> set[str]:
    by_digest = {digest(head, each): each for each in ids}
    return {by_digest[each] for each in _known(connection, head, by_digest)}


def bury(connection: sa.Connection, head: Head, ids: Collection[str]) -> None:
    """Keep these ids from ever being stored."""
    digests = {digest(head, each) for each in ids}
    rows = [(head.id, each) for each in sorted(digests - _known(connection, head, digests))]
    dialects.append(connection, tombstones, ("course", "digest"), rows)


def remove(connection: sa.Connection, head: Head, chosen: Condition) -> None:
    """Mark answers as removed by the event at `head`."""
    chosen &= _present(head.id)
    for ids in connection.scalars(sa.select(responses.c.id).where(chosen)).partitions(50_000):
        bury(connection, head, ids)
    anonymous = f"removed-{head.uid}-" + sa.cast(responses.c.sequence, sa.Text)
    blank = {"removed": head.head, "id": anonymous, "features": None}
    connection.execute(responses.update().where(chosen).values(blank))


def sweep(connection: sa.Connection, course: int, cutoff: int) -> None:
    removed = responses.c.removed.is_not(None) & (responses.c.removed <= cutoff)
    connection.execute(responses.delete().where(responses.c.course == course, removed))
