"""The courses that a server has in memory, and the queue in front of each."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import sqlalchemy as sa

from app.records import Answer, Receipt
from app.settings import Settings
from app.store.database import POOL_SIZE, Database
from app.tracking import recording
from app.tracking.batching import Batcher
from app.tracking.course import Course
from app.tracking.state import CourseState
from app.tracking.transaction import Transaction

logger = logging.getLogger(__name__)

Result = TypeVar("Result")


class _Record(NamedTuple):
    answers: Sequence[Answer]
    create: bool


class _Write(NamedTuple):
    change: Callable[[Transaction], Any]
    create: bool


class _Read(NamedTuple):
    view: Callable[[CourseState], Any]


_Job = _Record | _Write | _Read


def _attempt(work: Callable[[], Result]) -> Result | Exception:
    try:
        return work()
    except Exception as error:
        return error


class Hub:
    def __init__(self, database: Database, settings: Settings) -> None:
        self.database, self._settings = database, settings
        self.executor = ThreadPoolExecutor(POOL_SIZE, "course")
        self._uploader = ThreadPoolExecutor(1, "snapshot")
        self._lanes: dict[str, tuple[Course, Batcher[_Job]]] = {}

    async def record(self, course: str, answers: Sequence[Answer], create: bool) -> list[Receipt]:
        return cast(list[Receipt], await self._submit(course, _Record(answers, create)))

    async def write(
        self, course: str, change: Callable[[Transaction], Result], create: bool = False
    ) -> Result:
        return cast(Result, await self._submit(course, _Write(change, create)))

    async def read(self, course: str, view: Callable[[CourseState], Result]) -> Result:
        """Run `view` on the current state. Nothing changes the state meanwhile."""
        return cast(Result, await self._submit(course, _Read(view)))

    async def query(
        self, course: str, view: Callable[[sa.Connection, CourseState], Result]
    ) -> Result:
        """Like `read`, for a view that needs the database too."""

        def connected(state: CourseState) -> Result:
            with self.database.connect() as connection:
                return view(connection, state)

        return await self.read(course, connected)

    async def sql(self, work: Callable[[sa.Connection], Result], *, write: bool = False) -> Result:
        """Run a transaction that needs no course in memory."""

        def run() -> Result:
            with self.database.write() if write else self.database.read() as connection:
                return work(connection)

        return await asyncio.get_running_loop().run_in_executor(self.executor, run)

    def _submit(self, name: str, job: _Job) -> asyncio.Future[Any]:
        if name not in self._lanes:
            course = Course(self.database, name)
            run, idle = partial(self._run, course), partial(self._drop_if_empty, course)
            self._lanes[name] = course, Batcher(run, self.executor, idle)
        return self._lanes[name][1].submit(job)

    def _drop_if_empty(self, course: Course) -> None:
        if course.state is None:
            del self._lanes[course.name]

    def _run(self, course: Course, jobs: list[_Job]) -> list[Any]:
        """One round: the answers share a transaction, and the reads share a head check."""
        results: dict[int, Any] = {}
        for create in (True, False):
            batches = {
                place: job.answers
                for place, job in enumerate(jobs)
                if isinstance(job, _Record) and job.create == create
            }
            if batches:
                change = partial(recording.record, batches=list(batches.values()))
                found = _attempt(partial(course.write, change, create=create))
                outcomes = [found] * len(batches) if isinstance(found, Exception) else found
                results.update(zip(batches, outcomes, strict=True))
        for place, job in enumerate(jobs):
            if isinstance(job, _Write):
                results[place] = _attempt(partial(course.write, job.change, create=job.create))
        if reads := {place: job for place, job in enumerate(jobs) if isinstance(job, _Read)}:
            state = _attempt(course.read)
            for place, (view,) in reads.items():
                results[place] = (
                    state if isinstance(state, Exception) else _attempt(partial(view, state))
                )
        if self._is_snapshot_due(course):
            self._snapshot(course)
        return [results[place] for place in range(len(jobs))]

    def _is_snapshot_due(self, course: Course) -> bool:
        # Spacing them out as the log grows keeps their cost per answer level.
        head = course.state.position.head if course.state else 0
        return course.unsaved() >= max(self._settings.snapshot_after, head // 20)

    def _snapshot(self, course: Course) -> None:
        def report(outcome: object) -> None:
            if isinstance(outcome, Exception):
                logger.warning("could not save a snapshot", exc_info=outcome)

        store = _attempt(course.prepare_snapshot)
        report(store)
        if not isinstance(store, Exception):
            self._uploader.submit(lambda: report(_attempt(store)))

    async def close(self) -> None:
        """Finish the work in hand, and save what a restart would otherwise replay."""
        while tasks := [lane.task for _, lane in self._lanes.values() if lane.task]:
            await asyncio.gather(*tasks)
        for course, _ in self._lanes.values():
            self._snapshot(course)
        self._uploader.shutdown()
        self.executor.shutdown()
