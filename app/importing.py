"""Bringing a checked file into a course, for the command and the upload route alike."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import sqlalchemy as sa

from app import clock, limits
from app.errors import ConflictError, InvalidError, NotFoundError
from app.ingest.answers import AnswerFile, naming
from app.ingest.table import UNDATED, AnswerTable, firsts, occurrences
from app.records import Answer, Receipt
from app.store import log
from app.tracking import corrections
from app.tracking.admission import Admission
from app.tracking.hub import Hub
from app.tracking.state import CourseState
from app.tracking.transaction import Transaction
from models.log import Array, Log

_SAMPLED = 2_000
_SHOWN = 100
_LEARNERS_AT_ONCE = 500


def _known_quiz(connection: sa.Connection, state: CourseState, sample: list[Answer]) -> str | None:
    """The name of the quiz that already has these very attempts, whatever its file was called."""
    sent = {(state.find_learner(a.learner), a.timestamp, a.item): a.score for a in sample}
    learners = {learner for learner, _, _ in sent}
    rows, _ = log.page_of_learners(connection, state.id, learners, state.position.head, slice(None))
    met, agreed = Counter[str](), Counter[str]()
    for row in rows:
        quiz, _, question = (state.items.labels[row.item] or "").rpartition(": ")
        if (key := (state.ledger.resolve(row.learner), row.timestamp, question)) in sent:
            met[quiz] += 1
            agreed[quiz] += sent[key] == row.score
    # One shared minute with other marks may be chance. Many are a regrade, which will be reported.
    likely = (
        q for q, count in met.most_common() if agreed[q] >= 0.8 * count or count >= 0.3 * len(sent)
    )
    return next(likely, None)


async def _name_quiz(hub: Hub, course: str, file: AnswerFile) -> None:
    table, name = file.table, None
    _, sample = next(table.chunks(table.rows[:: len(table.rows) // _SAMPLED + 1], _SAMPLED))
    with suppress(NotFoundError):
        name = await hub.query(course, partial(_known_quiz, sample=sample))
    if not name:
        times = table["time"][table["time"] != UNDATED]
        first = (
            f"{clock.to_datetime(int(times.min())):%Y-%m-%d %H:%M}"
            if len(times)
            else table.digest()
        )
        name = f"{file.name.partition('.')[0].removesuffix('-grades')[:100]} ({first})"
    table.item_prefix = f"{name}: "
    file.remarks.append(f"Its questions belong to the quiz {name!r}; --item-prefix names another")


def _already_stored(
    connection: sa.Connection, state: CourseState, table: AnswerTable, rows: Array
) -> Array:
    """Those of the dated rows whose learner, item, time and score the course has under any id."""
    learners = np.array([state.find_learner(label) for label in table.learners])[
        table["learner"][rows]
    ]
    items = [state.items.numbers.get(table.item_prefix + label, 0) for label in table.items]
    sent = Log.of(
        learners, np.array(items)[table["item"][rows]], table["score"][rows], table.seconds(rows)
    )
    numbers = state.ledger.with_aliases(np.unique(learners).tolist())
    stored = state.ledger.rename(
        log.answers_of(connection, state.id, numbers, state.position.head)[1]
    )
    repeats = np.concatenate([occurrences(list(each.columns())) for each in (stored, sent)])
    return rows[firsts([*Log.join([stored, sent]).columns(), repeats])[len(stored) :] < len(stored)]


def _screen(connection: sa.Connection, state: CourseState, answers: Sequence[Answer]) -> list[Any]:
    """For each answer, whether the course has it already, or else why it would be refused."""
    admission, found = Admission(Transaction(connection, state), [answers]), list[Any]()
    for answer in answers:
        try:
            found.append(admission.admit([answer])[0][1])
        except (ConflictError, InvalidError) as refusal:
            found.append(refusal)
    return found


async def _in_chunks(
    chunks: Iterator[tuple[Array, list[Answer]]],
    work: Callable[[list[Answer]], Any],
    tick: Callable[[int], object],
) -> AsyncIterator[tuple[Array, Any]]:
    """Yields each chunk's rows and outcome. The next chunk is made while the last is worked on."""
    following = await asyncio.to_thread(next, chunks, None)
    while following is not None:
        rows, working = following[0], asyncio.ensure_future(work(following[1]))
        following = await asyncio.to_thread(next, chunks, None)
        yield rows, await working
        tick(len(rows))


class Import:
    def __init__(self, hub: Hub, course: str, file: AnswerFile) -> None:
        self._hub, self._course, self._file = hub, course, file
        self._rows = self._is_new = np.empty(0, np.int64)

    async def check(self, tick: Callable[[int], object] = lambda _: None) -> None:
        """Put the answers in order, and find those that the course has or contradicts."""
        file, table, rows = self._file, self._file.table, self._file.ordered_rows()
        if file.is_quiz and len(rows):
            await _name_quiz(self._hub, self._course, file)
        columns = table["learner"][rows], table["item"][rows], table["score"][rows]
        self._rows = rows[Log(*columns, table.seconds(rows)).time_order()]
        self._is_new = np.ones(len(table), bool)

        def screen(answers: list[Answer]) -> Any:
            return self._hub.query(self._course, partial(_screen, answers=answers))

        with naming(file.name), suppress(NotFoundError):
            await self._hub.read(self._course, lambda _: None)  # a new course has nothing to find
            async for part, found in _in_chunks(
                table.chunks(self._rows, limits.BATCH), screen, tick
            ):
                self._is_new[part] = [outcome is False for outcome in found]
                for row, outcome in zip(part.tolist(), found, strict=True):
                    if isinstance(outcome, Exception):
                        file.reject(int(table["line"][row]), outcome)
            file.require_clean()
            rows = rows[(table["id_hash"][rows] == 0) & (table["time"][rows] != UNDATED)]
            share = table["learner"][rows] // _LEARNERS_AT_ONCE
            for part in (rows[share == each] for each in np.unique(share[self._is_new[rows]])):
                view = partial(_already_stored, table=table, rows=part)
                self._is_new[await self._hub.query(self._course, view)] = False

    async def store(self, create: bool, tick: Callable[[int], object] = lambda _: None) -> None:
        """Each chunk commits alone, so live answers get in between, and a rerun does the rest."""
        hub, course, table = self._hub, self._course, self._file.table
        wanted = self._is_new[self._rows]
        chunks = table.chunks(self._rows, limits.BATCH, wanted)
        receipts: list[Receipt]
        async for part, receipts in _in_chunks(
            chunks, partial(hub.record, course, create=create), tick
        ):
            self._is_new[part] = [not receipt.duplicate for receipt in receipts]
        if self._file.voids:
            await hub.write(
                course, partial(corrections.void_whenever, ids=self._file.voids), create
            )

    @property
    def new(self) -> int:
        return int(self._is_new[self._rows].sum())

    def report(self, with_preview: bool = False) -> dict[str, Any]:
        file, table, rows = self._file, self._file.table, self._rows
        refused = int(np.isin(table["line"][rows], list(file.rejected)).sum())
        shown = sorted(file.rejected)[:_SHOWN]
        first = next(table.chunks(file.table.rows[:5], 5), (None, []))[1] if with_preview else []
        return {
            "imported": self.new,
            "duplicates": len(rows) - self.new - refused + file.repeated,
            "skipped": file.skipped,
            "rejected": len(file.rejected),
            "learners": int(np.count_nonzero(np.bincount(table["learner"][rows]))),
            "items": int(np.count_nonzero(np.bincount(table["item"][rows]))),
            "right": int((table["score"][rows] >= 0.5).sum()),
            "format": file.format,
            "layout": file.layout,
            "columns": file.columns,
            "remarks": file.remarks,
            "errors": [{"line": line, "error": file.rejected[line]} for line in shown],
            "preview": [
                {"learner": a.learner, "item": a.item, "score": a.score, "skills": a.skills}
                | {"timestamp": clock.to_datetime(a.timestamp)}
                for a in first
            ],
        }
