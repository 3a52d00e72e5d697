"""Scoring any model the way it would be used: predict each answer, then learn from it."""

import hashlib
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from models import baselines
from models.log import Array, Log
from models.priors import OIRT, TRACKER, Priors
from models.tracker import Tags, Tracker

# (train, test, tags) -> a chance for each test answer, with shared parameters frozen after train.
Predictor = Callable[[Log, Log, Tags], Array]


def online(priors: Priors, train: Log, test: Log, tags: Tags) -> Array:
    tracker = Tracker(priors)
    tracker.tag(tags)
    tracker.learn(train)
    return tracker.learn(test, frozen=True)["probability"]


PREDICTORS: dict[str, Predictor] = {
    "oirt": partial(online, OIRT),
    "tracker": partial(online, TRACKER),
    "elo": baselines.elo,
    "pfa": baselines.pfa,
    "best-lr": baselines.best_lr,
}


def predict_in_time_order(predictor: Predictor, train: Log, test: Log, tags: Tags) -> Array:
    """The chances come back in the order of `test`."""
    order, chances = test.time_order(), np.empty(len(test))
    chances[order] = predictor(train[train.time_order()], test[order], tags)
    return chances


def learner_draws(labels: Iterable[str | None]) -> Array:
    """A number in [0, 1) that is fixed by each learner's id, for splits that never change."""
    digests = (hashlib.blake2b((label or "").encode(), digest_size=4).digest() for label in labels)
    return np.frombuffer(b"".join(digests), "<u4") / 2.0**32
