"""Files as numbered arrays, for commands that use no database."""

from pathlib import Path

import numpy as np

from app.errors import InvalidError
from app.ingest.answers import read_answers
from app.ingest.descriptions import read_items, read_learners
from app.records import ItemDescription
from models.graph.features import GraphFeatures, encode
from models.log import Log
from models.splits import learner_draws
from models.training_data import TrainingData, encode_items


def _number(numbers: dict[str, int], label: str) -> int:
    return numbers.setdefault(label, len(numbers) + 1)


class Dataset:
    """Gives the same id the same number in every file that it reads."""

    def __init__(self, items: Path | None = None, learners: Path | None = None) -> None:
        self.learners: dict[str, int] = {}
        self.items: dict[str, int] = {}
        self.skills: dict[str, int] = {}
        self.tags: dict[int, list[int]] = {}
        self._profiles = read_learners(learners) if learners else []
        self.descriptions: list[ItemDescription] = read_items(items) if items else []
        for item in self.descriptions:
            self._tag(_number(self.items, item.item), item.skills or [])

    def _tag(self, item: int, skills: list[str]) -> None:
        numbers = [_number(self.skills, skill) for skill in skills]
        self.tags[item] = list(dict.fromkeys(self.tags.get(item, []) + numbers))

    def read(self, path: Path) -> Log:
        file = read_answers(path)
        if not file:
            raise InvalidError(f"{path.name} has no answers")
        learners = np.array([_number(self.learners, label) for label in file.learners])
        item = np.array([_number(self.items, label) for label in file.items])[np.asarray(file.item)]
        lists = list(file.skill_lists)
        for number, skills in dict.fromkeys(zip(item.tolist(), file.skills, strict=True)):
            self._tag(number, list(lists[skills]))
        return Log.of(learners[np.asarray(file.learner)], item, file.score, file.seconds())

    def training_data(self, log: Log) -> TrainingData:
        domains = {self.items[item.item]: item.domain for item in self.descriptions}
        profiles = {profile.learner: profile.features for profile in self._profiles}
        features = GraphFeatures(
            learners=encode([None, *map(profiles.get, self.learners)]),
            items=encode_items(len(self.items), self.tags, domains),
        )
        draws = learner_draws([None, *self.learners])
        return TrainingData(log[log.time_order()], self.tags, len(self.items), draws, features)

    def split(self, log: Log) -> tuple[Log, Log]:
        """Train and test, with a fifth of the learners, chosen by a hash of the id, in test."""
        present = np.unique(log.learner)
        if len(present) < 2:
            raise InvalidError("a split needs two learners or more; give --test")
        ranked = present[np.argsort(learner_draws([None, *self.learners])[present])]
        is_test = np.isin(log.learner, ranked[: max(1, len(present) // 5)])
        return log[~is_test], log[is_test]
