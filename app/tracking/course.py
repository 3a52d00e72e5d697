"""One course in memory, kept in step with its log. Use it from one thread at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import sqlalchemy as sa

from app.errors import NotFoundError
from app.store import courses, snapshots
from app.store.courses import Head
from app.store.database import Database
from app.tracking import replay
from app.tracking.state import CourseState, snapshot_tag
from app.tracking.transaction import Transaction

Result = TypeVar("Result")


class Course:
    def __init__(self, database: Database, name: str) -> None:
        self.database, self.name = database, name
        self.state: CourseState | None = None

    def read(self) -> CourseState:
        """The state, reflecting every write that was committed before this call."""
        if self.state is not None:
            with self.database.connect() as connection:
                if courses.head(connection, self.name) == self.state.position:
                    return self.state
        with self.database.read() as connection:
            if (head := courses.head(connection, self.name)) is None:
                self.state = None
                raise NotFoundError("course", self.name)
            return self._follow(connection, head) or self._load(connection, head)

    def write(self, change: Callable[[Transaction], Result], *, create: bool = False) -> Result:
        """Lock the course, catch up, make the change and commit."""
        while True:
            with self._transaction(create) as transaction:
                if transaction is not None:
                    return change(transaction)
            self.read()  # loading takes too long to do under the lock

    @contextmanager
    def _transaction(self, create: bool) -> Iterator[Transaction | None]:
        transaction = None
        try:
            with self.database.write() as connection:
                head = self._lock(connection, create)
                is_new = head.head == 0
                state = self._load(connection, head) if is_new else self._follow(connection, head)
                transaction = None if state is None else Transaction(connection, state)
                yield transaction
                if transaction is not None and transaction.changed:
                    courses.advance(connection, transaction.state.position)
                elif is_new:
                    connection.rollback()  # a refused first write leaves no course behind
                    self.state = None
        except BaseException:
            if transaction is not None and transaction.changed:
                self.state = None  # it holds changes that the log may lack
            raise

    def _lock(self, connection: sa.Connection, create: bool) -> Head:
        while (head := courses.head(connection, self.name, lock=True)) is None:
            self.state = None
            if not create:
                raise NotFoundError("course", self.name)
            courses.create(connection, self.name)
        return head

    def _follow(self, connection: sa.Connection, head: Head) -> CourseState | None:
        """Fold what other processes wrote. None if the state cannot get to `head` that way."""
        if self.state is not None and self.state.position != head:
            state, self.state = self.state, None  # a half-replayed state must not stay
            if replay.leads_to(connection, state.position, head):
                replay.catch_up(connection, state, head)
                self.state = state
        return self.state

    def _load(self, connection: sa.Connection, head: Head) -> CourseState:
        self.state = replay.load(connection, head)
        return self.state

    def unsaved(self) -> int:
        """How many events a restart would replay, as far as this process knows."""
        return 0 if self.state is None else self.state.position.head - self.state.snapshot_sequence

    def prepare_snapshot(self) -> Callable[[], None]:
        """Copy the state to a file, and return the call that stores it. Any thread may make it."""
        if self.state is None or not self.unsaved():
            return lambda: None
        position, file = self.state.position, snapshots.pack(self.state.model.arrays())
        self.state.snapshot_sequence = position.head

        def store() -> None:
            upload = snapshots.upload(self.database, position.id, file)
            with self.database.write() as connection:
                head = courses.head(connection, self.name, lock=True)
                if head is not None and replay.leads_to(connection, position, head):
                    tag = snapshot_tag(position)
                    snapshots.publish(connection, position.id, upload, position.head, tag)
                else:
                    snapshots.discard(connection, position.id, upload)

        return store
