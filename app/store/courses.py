"""A course's own row, whose lock orders its log."""

import secrets
from typing import NamedTuple

import sqlalchemy as sa

from app.store import dialects
from app.store.tables import courses


class Head(NamedTuple):
    """Where a course's log stands."""

    id: int
    uid: str
    head: int
    stamp: int
    responses: int


_HEAD = sa.select(*courses.c[Head._fields]).where(courses.c.name == sa.bindparam("name"))
_LOCKED_HEAD = _HEAD.with_for_update()
_ADVANCE = courses.update().where(courses.c.id == sa.bindparam("course"))


def head(connection: sa.Connection, name: str, *, lock: bool = False) -> Head | None:
    row = connection.execute(_LOCKED_HEAD if lock else _HEAD, {"name": name}).first()
    return None if row is None else Head(*row)


def create(connection: sa.Connection, name: str) -> None:
    row = {"name": name, "uid": secrets.token_hex(8), "head": 0, "stamp": 0, "responses": 0}
    connection.execute(dialects.upsert(connection, courses).on_conflict_do_nothing(), row)


def advance(connection: sa.Connection, to: Head) -> None:
    moved = {"course": to.id, "head": to.head, "stamp": to.stamp, "responses": to.responses}
    connection.execute(_ADVANCE, moved)


def listing(connection: sa.Connection) -> list[tuple[str, int]]:
    """Each course's name and number of answers, oldest course first."""
    query = sa.select(courses.c.name, courses.c.responses).order_by(courses.c.id)
    return [(name, count) for name, count in connection.execute(query)]
