"""A file's answers as compact columns: about 50 bytes each, plus their ids."""

import hashlib
from array import array
from collections.abc import Iterator
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from app.records import Answer

UNDATED = -(1 << 62)
Array = NDArray[Any]


class AnswerTable:
    """Rows are only ever added. `rows` says which of them are answers, in the file's order."""

    def __init__(self) -> None:
        self.learners: dict[str, int] = {}
        self.items: dict[str, int] = {}
        self.skill_lists: dict[tuple[str, ...], int] = {(): 0}
        self.feature_sets: dict[bytes, int] = {b"null": 0}
        self._columns = {
            name: array("i") for name in ("line", "learner", "item", "skills", "features")
        }
        self._columns |= {"score": array("d"), "number": array("d")}  # type: ignore[dict-item]
        self._columns |= {"time": array("q"), "id_hash": array("q"), "id_end": array("q")}
        self._appends = tuple(column.append for column in self._columns.values())
        self._ids = bytearray()
        self.item_prefix = ""  # a quiz's name, which does not enter the ids of its answers
        self.rows: Array = np.empty(0, np.int64)

    def __len__(self) -> int:
        return len(self._columns["line"])

    def __getitem__(self, name: str) -> Array:
        """A view of a column. `number` is NaN, or a time or order that was written as a number."""
        return np.asarray(self._columns[name])

    def add(
        self,
        line: int,
        learner: str,
        item: str,
        score: float,
        answer_id: str | None,
        time: int | None,
        number: float | None,
        skills: tuple[str, ...],
        features: dict[str, Any] | None,
    ) -> None:
        add: tuple[Any, ...] = self._appends
        add[0](line)
        add[1](self.learners.setdefault(learner, len(self.learners)))
        add[2](self.items.setdefault(item, len(self.items)))
        add[3](self.skill_lists.setdefault(skills, len(self.skill_lists)))
        sets = self.feature_sets
        add[4](sets.setdefault(orjson.dumps(features), len(sets)) if features else 0)
        add[5](score)
        add[6](np.nan if number is None else number)
        add[7](UNDATED if time is None else time)
        add[8](hash(answer_id) | 1 if answer_id else 0)
        if answer_id:
            self._ids += answer_id.encode()
        add[9](len(self._ids))

    def id_of(self, row: int) -> str:
        ends = self._columns["id_end"]
        return self._ids[ends[row - 1] if row else 0 : ends[row]].decode()

    def digest(self) -> str:
        """The same for the same answers, however the file spelt them."""
        found = hashlib.blake2b(repr([*self.learners, *self.items]).encode(), digest_size=8)
        for name in ("learner", "item", "score", "time"):
            found.update(self[name][self.rows].tobytes())
        return found.hexdigest()

    def seconds(self, rows: Array) -> Array:
        micros = self["time"][rows]
        return np.where(micros == UNDATED, np.nan, micros / 1e6)

    def _repeats(self, rows: Array) -> Array:
        """How many earlier answers have the same learner, item and time."""
        found, dated = np.zeros(len(rows), np.int32), np.flatnonzero(self["time"][rows] != UNDATED)
        found[dated] = occurrences(
            [self[name][rows[dated]] for name in ("learner", "item", "time")]
        )
        return found

    def chunks(
        self, rows: Array, size: int, wanted: Array | None = None
    ) -> Iterator[tuple[Array, list[Answer]]]:
        """These rows, or the `wanted` ones, as answers, each with an id.

        A dated answer is known by its learner, item and time, and an undated one only by its place
        in this very file.
        """
        learners, items, lists = list(self.learners), list(self.items), list(self.skill_lists)
        features, digest, repeats = list(self.feature_sets), self.digest(), self._repeats(rows)
        names = ("learner", "item", "score", "time", "skills", "features", "id_hash")
        for start in range(0, len(rows), size):
            places = np.arange(start, min(start + size, len(rows)))
            if wanted is not None and not len(places := places[wanted[places]]):
                continue
            part, answers = rows[places], []
            columns = (self[name][part].tolist() for name in names)
            for place, row, repeat, learner, item, score, time, skills, feature, has_id in zip(
                places.tolist(), part.tolist(), repeats[places].tolist(), *columns, strict=True
            ):
                learner, item = learners[learner], items[item]
                if has_id:
                    key = self.id_of(row)
                elif time == UNDATED:
                    key = f"{digest}-{place:08x}"
                else:
                    pair = hashlib.blake2b(f"{learner}\0{item}".encode(), digest_size=8).hexdigest()
                    key = f"{time:x}-{pair}-{repeat}"
                given = orjson.loads(features[feature]) if feature else None
                time = None if time == UNDATED else time
                answers.append(
                    Answer._make(
                        (
                            learner,
                            self.item_prefix + item,
                            score,
                            key,
                            time,
                            lists[skills],
                            given,
                            False,
                        )
                    )
                )
            yield part, answers


def firsts(keys: list[Array]) -> Array:
    """For each row, the first row that agrees with it on every key."""
    order = np.lexsort(keys)
    is_start = np.zeros(len(order), bool)
    is_start[:1] = True
    for key in keys:
        ordered = key[order]
        is_start[1:] |= ordered[1:] != ordered[:-1]
    found = np.empty(len(order), np.int64)
    found[order] = order[is_start][np.cumsum(is_start) - 1]
    return found


def occurrences(keys: list[Array]) -> Array:
    """For each row, how many earlier rows agree with it on every key."""
    first = firsts(keys)
    order = np.argsort(first, kind="stable")
    found = np.empty(len(order), np.int64)
    found[order] = np.arange(len(order)) - np.searchsorted(first[order], first[order])
    return found
