"""Model versions. They hold nothing about any one learner."""

import io
from dataclasses import asdict
from typing import Any

import numpy as np
import sqlalchemy as sa

from app import clock
from app.errors import ConflictError, NotFoundError
from app.store.courses import Head
from app.store.tables import versions
from models.priors import Priors
from models.version import Version

KEPT_WEIGHTS = 10  # forecasters to which a course can still roll back

_UNTRAINED = "tracker-0"
_LISTED = sa.select(*(column for column in versions.c if column.name not in ("course", "weights")))


def load(connection: sa.Connection, course: int, number: int) -> tuple[str, Version]:
    """A version and its name. Version 0 is the tracker with its default priors."""
    if number == 0:
        return _UNTRAINED, Version()
    chosen = (versions.c.course == course) & (versions.c.number == number)
    if (row := connection.execute(sa.select(versions).where(chosen)).first()) is None:
        raise NotFoundError("version", number)
    if row.name.startswith("tracker"):
        return row.name, Version(Priors(**row.priors))
    if row.weights is None:
        raise ConflictError(f"{row.name} is too old; the last {KEPT_WEIGHTS} forecasters are kept")
    with np.load(io.BytesIO(row.weights), allow_pickle=False) as archive:
        return row.name, Version(Priors(**row.priors), dict(archive))


def name_of(connection: sa.Connection, course: int, number: int) -> str:
    chosen = (versions.c.course == course) & (versions.c.number == number)
    return connection.scalar(sa.select(versions.c.name).where(chosen)) or _UNTRAINED


def add(
    connection: sa.Connection, trained_on: Head, version: Version, scores: Any, promoted: bool
) -> int:
    """Store the next version, and return its number. The caller holds the course's lock."""
    number, weights = newest(connection, trained_on.id) + 1, io.BytesIO()
    np.savez(weights, allow_pickle=False, **(version.weights or {}))
    row = {
        "course": trained_on.id,
        "number": number,
        "name": f"{version.kind}-{number}",
        "created": clock.now(),
        "cutoff": trained_on.head,
        "responses": trained_on.responses,
        "priors": asdict(version.priors),
        "scores": scores,
        "promoted": promoted,
        "weights": weights.getvalue() if version.weights else None,
    }
    connection.execute(versions.insert(), row)
    return number


def prune(connection: sa.Connection, course: int, serving: int) -> None:
    """Drop the weights of old forecasters, the ones never promoted first. Their scores stay."""
    stored = (versions.c.course == course) & versions.c.weights.is_not(None)
    order = versions.c.promoted.desc(), versions.c.number.desc()
    kept = sa.select(versions.c.number).where(stored).order_by(*order).limit(KEPT_WEIGHTS)
    old = versions.c.number.not_in([serving, *connection.scalars(kept)])
    connection.execute(versions.update().where(stored, old).values(weights=None))


def newest(connection: sa.Connection, course: int) -> int:
    query = sa.select(sa.func.max(versions.c.number)).where(versions.c.course == course)
    return connection.scalar(query) or 0


def listing(connection: sa.Connection, course: int) -> list[dict[str, Any]]:
    """Newest first."""
    query = _LISTED.where(versions.c.course == course).order_by(versions.c.number.desc())
    return [
        {
            "version": row.number,
            "model": row.name,
            "created": clock.to_datetime(row.created),
            "responses": row.responses,
            "cutoff": row.cutoff,
            "promoted": row.promoted,
            "scores": row.scores,
            "priors": row.priors,
        }
        for row in connection.execute(query)
    ]
