"""A file of answers, checked whole and held as compact columns."""

import hashlib
from array import array
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from app.ingest import cells
from app.ingest.sheets import open_sheet
from app.records import Answer

UNDATED = -(1 << 62)

Value = TypeVar("Value", bound=Hashable)


def _number(numbers: dict[Value, int], value: Value) -> int:
    return numbers.setdefault(value, len(numbers))


class AnswerFile:
    def __init__(self) -> None:
        self.learners: dict[str, int] = {}
        self.items: dict[str, int] = {}
        self.skill_lists: dict[tuple[str, ...], int] = {}
        self.learner, self.item, self.skills = array("i"), array("i"), array("i")
        self.score, self.timestamp = array("d"), array("q")
        self._ids: list[str | None] = []

    def __len__(self) -> int:
        return len(self.score)

    def add(self, answer: Answer) -> None:
        self.learner.append(_number(self.learners, answer.learner))
        self.item.append(_number(self.items, answer.item))
        self.skills.append(_number(self.skill_lists, answer.skills))
        self.score.append(answer.score)
        self.timestamp.append(UNDATED if answer.timestamp is None else answer.timestamp)
        self._ids.append(answer.id)

    def answers(self, order: NDArray[Any], size: int) -> Iterator[list[Answer]]:
        """Chunks of the rows in `order`. A row with no id gets one from the file's content."""
        learners, items, lists = list(self.learners), list(self.items), list(self.skill_lists)
        digest = hashlib.blake2b(repr((learners, items, lists)).encode(), digest_size=8)
        for column in (self.learner, self.item, self.skills, self.score, self.timestamp):
            digest.update(column)
        prefix = digest.hexdigest()
        for start in range(0, len(order), size):
            yield [
                Answer(
                    learners[self.learner[row]],
                    items[self.item[row]],
                    self.score[row],
                    self._ids[row] or f"{prefix}-{place:08x}",
                    None if self.timestamp[row] == UNDATED else self.timestamp[row],
                    lists[self.skills[row]],
                    live=False,
                )
                for place, row in enumerate(order[start : start + size].tolist(), start)
            ]

    def seconds(self) -> NDArray[np.float64]:
        micros = np.asarray(self.timestamp)
        return np.where(micros == UNDATED, np.nan, micros / 1e6)


def read_answers(path: Path) -> AnswerFile:
    found = AnswerFile()
    with open_sheet(path, ("learner", "item", "correct")) as sheet:
        columns = ("learner", "item", "correct", "id", "timestamp", "skills")
        learner, item, correct, given_id, timestamp, skills = map(sheet.column, columns)
        for line, row in sheet.rows:
            try:
                answer = Answer(
                    cells.label(learner(row), "learner"),
                    cells.label(item(row), "item"),
                    cells.score(correct(row)),
                    cells.label(given_id(row), "id") if given_id(row) else None,
                    cells.instant(timestamp(row)) if timestamp(row) else None,
                    cells.labels(skills(row), "skills"),
                )
            except ValueError as error:
                raise sheet.refuse(line, error) from None
            found.add(answer)
    return found
