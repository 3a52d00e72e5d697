"""A course's log and descriptions, as training takes them."""

import numpy as np
import orjson
import sqlalchemy as sa

from app.store import log, names, tables
from app.tracking.swapping import Baseline
from models.graph.features import Encoded, GraphFeatures, encode
from models.log import Array
from models.splits import learner_draws
from models.training_data import TrainingData, encode_items

_MOST_DISTINCT_FEATURES = 200_000  # answers with yet other features count as having none


def _answer_features(
    connection: sa.Connection, baseline: Baseline
) -> tuple[Encoded | None, Array | None]:
    codes, by_sequence = {"null": 0}, np.zeros(baseline.head.head + 1, np.int32)
    for sequence, text in log.features_upto(connection, baseline.head.id, baseline.head.head):
        if len(codes) < _MOST_DISTINCT_FEATURES:
            codes.setdefault(text, len(codes))
        by_sequence[sequence] = codes.get(text, 0)
    encoded = encode([orjson.loads(text) for text in codes])
    return encoded, None if encoded is None else by_sequence[baseline.history.sequences]


def gather(connection: sa.Connection, baseline: Baseline) -> TrainingData:
    course, history = baseline.head.id, baseline.history
    learners = names.details(connection, tables.learners, course)
    domains = {
        n: item["domain"] for n, item in names.details(connection, tables.items, course).items()
    }
    features = GraphFeatures(
        encode([None, *(learners[number]["features"] for number in sorted(learners))]),
        encode_items(len(domains), history.tags, domains),
        *_answer_features(connection, baseline),
    )
    return TrainingData(
        history.log, history.tags, len(domains), learner_draws(baseline.labels), features
    )
