"""Connections and transactions, with the same guarantees on SQLite and Postgres."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import filelock
import orjson
import sqlalchemy as sa
from sqlalchemy import exc

from app.errors import InvalidError, UnavailableError

POOL_SIZE = 16
_LOCK_SECONDS = 30
_LOCK_SPACE = 0x7474  # keeps our advisory locks apart from other programs'

_SQLITE_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",  # NORMAL can lose a commit when the power fails
    "secure_delete = ON",  # erased rows are overwritten
    "cache_size = -32768",
    "journal_size_limit = 67108864",
    "wal_autocheckpoint = 8000",
)
_POSTGRES_OPTIONS = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "20000"}
_POSTGRES_WRITE = (
    f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{_LOCK_SECONDS}s';"
    # A frozen process must not keep a course locked, and an acknowledgement must mean durable.
    "SET LOCAL idle_in_transaction_session_timeout = '60s'; SET LOCAL synchronous_commit = on"
)


def _parse(url: str) -> sa.URL:
    problem = "THETATRACK_DATABASE_URL must be sqlite:///path or postgresql://user@host/name"
    try:
        parsed = sa.make_url(url)
    except (exc.ArgumentError, ValueError):
        raise InvalidError(problem) from None
    if parsed.get_backend_name() in ("postgresql", "postgres"):
        query = _POSTGRES_OPTIONS | dict(parsed.query)
        return parsed.set(drivername="postgresql+psycopg", query=query)
    if parsed.get_backend_name() != "sqlite" or parsed.database in (None, "", ":memory:"):
        raise InvalidError(problem)
    return parsed


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


class Database:
    def __init__(self, url: str) -> None:
        parsed = _parse(url)
        self.path = Path(parsed.database or "") if parsed.get_backend_name() == "sqlite" else None
        self.engine = sa.create_engine(
            parsed,
            isolation_level="AUTOCOMMIT",  # transactions begin below, each in its own way
            pool_size=POOL_SIZE,
            pool_use_lifo=True,
            hide_parameters=True,  # they hold learners' ids
            json_serializer=lambda value: orjson.dumps(
                value, option=orjson.OPT_SERIALIZE_NUMPY
            ).decode(),
            json_deserializer=orjson.loads,
            connect_args={"timeout": _LOCK_SECONDS} if self.path else {},
        )
        if self.path:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():  # closing a second descriptor would drop SQLite's locks
                self.path.touch(mode=0o600)
            sa.event.listen(self.engine, "connect", _configure_sqlite)
            self._thread_lock = threading.Lock()
            self._file_lock = filelock.FileLock(f"{self.path.resolve()}-lock", _LOCK_SECONDS)

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def connect(self, begin: str | None = None) -> Iterator[sa.Connection]:
        """A connection on which, unless `begin` is given, each statement stands alone."""
        try:
            with self.engine.connect() as connection:
                if begin:
                    _begin(connection, begin)
                yield connection
                connection.commit()
        except (exc.OperationalError, exc.InterfaceError, exc.TimeoutError) as error:
            raise UnavailableError("the database is not available") from error

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A transaction that sees the database as of one moment."""
        begin = "BEGIN" if self.path else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
        with self.connect(begin) as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction that is durable when the block ends."""
        begin = "BEGIN IMMEDIATE" if self.path else _POSTGRES_WRITE
        with self.turn_to_write(), self.connect(begin) as connection:
            yield connection

    def scrub(self) -> None:
        """Empty SQLite's write-ahead log of deleted data, unless a long reader still needs it."""
        if self.path:
            with self.turn_to_write(), self.connect() as connection:
                connection.exec_driver_sql("PRAGMA busy_timeout = 500")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").all()
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {_LOCK_SECONDS * 1_000}")

    @contextmanager
    def try_lock(self, number: int, *, shared: bool = False) -> Iterator[bool]:
        """Whether this process got the lock. It is freed at once if the process dies.

        On Postgres, several may hold a `shared` one together.
        """
        if self.path:
            with ExitStack() as stack:
                try:
                    stack.enter_context(filelock.FileLock(f"{self.path.resolve()}-lock{number}", 0))
                    is_held = True
                except filelock.Timeout:
                    is_held = False
                yield is_held
            return
        # Held by a transaction and not by the session, so that it works behind a pooler too.
        lock = f"pg_try_advisory_xact_lock{'_shared' if shared else ''}({_LOCK_SPACE}, {number:d})"
        # Two statements go as a simple query. A lone one would leave its portal open, whose
        # snapshot keeps Postgres from clearing away dead rows, and so slows every commit.
        query = f"SELECT {lock}; SET LOCAL idle_in_transaction_session_timeout = 0"
        with self.connect("BEGIN ISOLATION LEVEL READ COMMITTED") as connection:
            yield bool(connection.exec_driver_sql(query).scalar())

    @contextmanager
    def turn_to_write(self) -> Iterator[None]:
        """Take SQLite's writers in turn, through their checkpoints too.

        Its own lock is polled too slowly to let live answers in between an import's chunks. And
        before 3.51.3, a checkpoint that raced with a commit could corrupt the file.
        """
        with ExitStack() as locks:
            if self.path:
                locks.enter_context(self._thread_lock)
                try:
                    locks.enter_context(self._file_lock.acquire(poll_interval=0.001))
                except filelock.Timeout as error:
                    raise UnavailableError("another process is holding the database") from error
            yield


def _begin(connection: sa.Connection, statement: str) -> None:
    try:
        connection.exec_driver_sql(statement)
    except exc.DBAPIError as error:
        if not error.connection_invalidated:
            raise
        connection.rollback()  # a pooled connection outlived its server; this takes a new one
        connection.exec_driver_sql(statement)
