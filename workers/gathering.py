"""A course's log and descriptions, as training takes them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import orjson
import sqlalchemy as sa

from app.store import log, names, tables
from app.tracking.swapping import Baseline
from models.curriculum.subject import Analysis, AnalysisSettings, Outline
from models.graph.features import Encoded, GraphFeatures, encode
from models.log import Array
from models.splits import learner_draws
from models.training_data import TrainingData, TrainingSettings, encode_items

_MOST_DISTINCT_FEATURES = 200_000  # answers with yet other features count as having none


def _answer_features(
    connection: sa.Connection, baseline: Baseline
) -> tuple[Encoded | None, Array | None]:
    codes, by_sequence = {"null": 0}, np.zeros(baseline.head.head + 1, np.int32)
    for sequence, text in log.features_between(connection, baseline.head.id, 0, baseline.head.head):
        if len(codes) < _MOST_DISTINCT_FEATURES:
            codes.setdefault(text, len(codes))
        by_sequence[sequence] = codes.get(text, 0)
    encoded = encode([orjson.loads(text) for text in codes])
    return encoded, None if encoded is None else by_sequence[baseline.history.sequences]


class Gathered(NamedTuple):
    data: TrainingData
    outline: Outline
    domains: list[str | None]  # by their codes in the outline


def _coded(labels: list[str | None]) -> tuple[Array, list[str | None]]:
    codes: dict[str | None, int] = {None: 0}
    return np.array([codes.setdefault(label, len(codes)) for label in labels]), list(codes)


def gather(connection: sa.Connection, baseline: Baseline) -> Gathered:
    course, history = baseline.head.id, baseline.history
    learners = names.details(connection, tables.learners, course, range(len(baseline.labels)))
    items = names.details(connection, tables.items, course, range(baseline.items + 1))

    def column(rows: dict[int, dict[str, Any]], name: str) -> list[Any]:
        return [None, *(rows[number][name] for number in sorted(rows))]

    features = GraphFeatures(
        encode(column(learners, "features")),
        encode_items(len(items), history.tags, dict(enumerate(column(items, "domain")))),
        *_answer_features(connection, baseline),
    )
    data = TrainingData(
        history.log, history.tags, len(items), learner_draws(baseline.labels), features
    )
    (domain, domains), (subject, _) = (
        _coded(column(items, name)) for name in ("domain", "subject")
    )
    return Gathered(
        data, Outline(domain, subject, np.array(column(items, "retired"), bool)), domains
    )


def analyse_course(
    course: Gathered,
    training: TrainingSettings,
    settings: AnalysisSettings,
    report: Callable[[str], None],
) -> Analysis:
    from models.curriculum.analysis import analyse  # loads torch

    found = analyse(course.data, course.outline, training, settings, report)
    for test in found.summary["skills"]:
        test["domain"] = course.domains[test["domain"]]
    return found
