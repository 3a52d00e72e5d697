"""Snapshots: a model's arrays as a checksummed npz file, kept in the database in parts.

They are caches. One that is missing, damaged or outdated is passed over, and the log is replayed.
"""

import hashlib
import logging
import secrets
import tempfile
import zipfile
from collections.abc import Mapping
from typing import IO, Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from app import clock
from app.store import dialects
from app.store.database import Database
from app.store.tables import snapshot_parts, snapshots
from models.log import Array
from models.tables import Roomy

logger = logging.getLogger(__name__)

_UPLOAD_TIME = 3_600 * clock.SECOND
_PART_BYTES = 4 << 20  # each in a transaction of its own, so that answers get in between


class Upload(NamedTuple):
    token: str
    checksum: str
    parts: int


def pack(arrays: Mapping[str, Any]) -> IO[bytes]:
    file = tempfile.TemporaryFile()  # noqa: SIM115 (`upload` closes it)
    np.savez(file, allow_pickle=False, **arrays)
    file.seek(0)
    return file


def upload(database: Database, course: int, file: IO[bytes]) -> Upload:
    token, digest, count = f"{clock.now():016x}{secrets.token_hex(4)}", hashlib.sha256(), 0
    with file:
        while data := file.read(_PART_BYTES):
            digest.update(data)
            with database.write() as connection:
                part = {"course": course, "token": token, "part": count, "data": data}
                connection.execute(snapshot_parts.insert(), part)
            count += 1
    return Upload(token, digest.hexdigest(), count)


def _parts(course: int, token: str) -> sa.ColumnElement[bool]:
    return (snapshot_parts.c.course == course) & (snapshot_parts.c.token == token)


def publish(connection: sa.Connection, course: int, new: Upload, sequence: int, tag: str) -> None:
    """Make an upload the course's snapshot. The caller holds the course's lock."""
    old = connection.execute(sa.select(snapshots).where(snapshots.c.course == course)).first()
    unwanted = snapshot_parts.c.token != new.token
    if old is None or old.tag == tag:  # spare uploads under way, which may start a new version
        abandoned = snapshot_parts.c.token < f"{clock.now() - _UPLOAD_TIME:016x}"
        unwanted &= abandoned | (snapshot_parts.c.token == (old.token if old else ""))
    connection.execute(snapshot_parts.delete().where(snapshot_parts.c.course == course, unwanted))
    if connection.scalar(sa.select(sa.func.count()).where(_parts(course, new.token))) != new.parts:
        discard(connection, course, new)  # another process swept part of it away
        return
    row = {"token": new.token, "checksum": new.checksum, "sequence": sequence, "tag": tag}
    insert = dialects.upsert(connection, snapshots).values(course=course, **row)
    connection.execute(insert.on_conflict_do_update(index_elements=["course"], set_=row))


def discard(connection: sa.Connection, course: int, upload: Upload) -> None:
    """Delete an upload, unless it was published."""
    published = sa.exists().where(snapshots.c.course == course, snapshots.c.token == upload.token)
    connection.execute(snapshot_parts.delete().where(_parts(course, upload.token), ~published))


def load(connection: sa.Connection, course: int, tag: str) -> tuple[int, dict[str, Array]] | None:
    """The snapshot's sequence number and arrays, if there is a whole one with this tag."""
    query = sa.select(snapshots).where(snapshots.c.course == course, snapshots.c.tag == tag)
    if (header := connection.execute(query).first()) is None:
        return None
    part = sa.select(snapshot_parts.c.data).where(_parts(course, header.token))
    digest, count = hashlib.sha256(), 0
    with tempfile.TemporaryFile() as file:
        while data := connection.scalar(part.where(snapshot_parts.c.part == count)):
            digest.update(data)
            file.write(data)
            count += 1
        if digest.hexdigest() != header.checksum:
            logger.warning("the snapshot of course %d is damaged; replaying the log", course)
            return None
        with zipfile.ZipFile(file) as archive:
            arrays = {
                name.removesuffix(".npy"): _read(archive, name) for name in archive.namelist()
            }
        return header.sequence, arrays


def _read(archive: zipfile.ZipFile, name: str) -> Array:
    """Like `np.load`, but with room for new rows."""
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        rows = Roomy.of(shape, dtype)
        content = np.asarray(rows).reshape(-1).view(np.uint8)
        for start in range(0, len(content), _PART_BYTES):
            content[start : start + _PART_BYTES] = np.frombuffer(member.read(_PART_BYTES), np.uint8)
    return rows
