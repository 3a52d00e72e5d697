"""The curriculum analysis of a course's newest version."""

import io

import numpy as np
import sqlalchemy as sa

from app.store.tables import analyses
from models.curriculum.subject import Analysis


def replace(connection: sa.Connection, course: int, version: int, found: Analysis) -> None:
    arrays = io.BytesIO()
    np.savez(arrays, allow_pickle=False, **found.arrays)
    row = {"version": version, "summary": found.summary, "arrays": arrays.getvalue()}
    connection.execute(analyses.delete().where(analyses.c.course == course))
    connection.execute(analyses.insert(), {"course": course, **row})


def version_of(connection: sa.Connection, course: int) -> int | None:
    return connection.scalar(sa.select(analyses.c.version).where(analyses.c.course == course))


def load(connection: sa.Connection, course: int) -> Analysis | None:
    if (
        row := connection.execute(sa.select(analyses).where(analyses.c.course == course)).first()
    ) is None:
        return None
    with np.load(io.BytesIO(row.arrays), allow_pickle=False) as archive:
        return Analysis(row.summary | {"version": row.version}, dict(archive))
