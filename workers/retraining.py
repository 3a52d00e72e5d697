"""One training run of one course, from its log to a stored version."""

import logging
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict

from app import logs, runtime
from app.errors import ConflictError, UnavailableError
from app.settings import Settings
from app.store import analyses, courses, runs, versions
from app.store.database import Database
from app.store.migrate import open_database
from app.tracking import swapping
from models.curriculum.subject import AnalysisSettings
from models.training_data import TrainingSettings
from workers import children, schedule
from workers.gathering import analyse_course, gather
from workers.settings import training_settings

logger = logging.getLogger(__name__)

Report = Callable[[str], None]


def yield_to_serving(settings: Settings) -> None:
    """Leave a core to the API, and take the others only when it does not want them."""
    import threadpoolctl
    import torch

    threads = settings.train_threads or max(1, (os.cpu_count() or 1) - 1)
    torch.set_num_threads(threads)
    threadpoolctl.threadpool_limits(threads)
    runtime.give_way()


def _train(
    database: Database, name: str, run: int, settings: TrainingSettings, report: Report
) -> int:
    from models.training import train  # loads torch

    report("Reading the log")
    baseline = swapping.read_baseline(database, name)
    head, serving_number = baseline.head, baseline.serving
    with database.connect() as connection:
        _, serving = versions.load(connection, head.id, serving_number)
        course = gather(connection, baseline)
    outcome = train(course.data, settings, serving, report)
    analysis = analyse_course(course, settings, AnalysisSettings(), report)

    # A version that stays is replayed too, which takes in late answers, retagging and corrections.
    report("Replaying the log")
    promote = outcome.is_better and not head.pinned
    replaying = swapping.preparing(
        database, name, baseline, outcome.version if promote else serving
    )
    scores = {model: asdict(found) for model, found in outcome.scores.items()}
    with replaying as prepared, database.write() as connection:
        now = courses.require(connection, name, lock=True)
        is_current = swapping.is_current(baseline, now)  # not if it was rolled back meanwhile
        number = versions.add(connection, head, outcome.version, scores, promote and is_current)
        if not runs.finish(connection, head.id, run, number):
            raise ConflictError("this run lost its lock, and another has taken its place")
        analyses.replace(connection, head.id, number, analysis)
        if is_current:
            swapping.activate(connection, now, number if promote else serving_number, prepared)
            versions.prune(connection, head.id, number if promote else serving_number)
        else:
            runs.request(connection, head.id)  # the rollback may not have taken in an erasure
    return number


def retrain(database: Database, name: str, settings: Settings, report: Report = logger.info) -> int:
    """Make a version and return its number. The caller holds the course's training lock."""
    with database.write() as connection:
        course = courses.require(connection, name, lock=True).id
        run = runs.begin(connection, course)
    try:
        return _train(database, name, run, training_settings(settings), report)
    except Exception as error:
        with suppress(UnavailableError), database.write() as connection:
            runs.fail(connection, course, run, f"{type(error).__name__}: {error}"[:500])
        raise


def retrain_if_due(name: str) -> None:
    settings = Settings()
    yield_to_serving(settings)
    database = open_database(settings.database_url)
    with database.read() as connection:
        course = courses.require(connection, name).id
    with database.try_lock(course) as is_free:
        with database.read() as connection:  # another worker may have just done it
            is_due = any(due.id == course for due in schedule.due(connection, settings))
        if is_free and is_due:
            retrain(database, name, settings)


if __name__ == "__main__":
    children.follow_parent()
    logs.configure(Settings())
    retrain_if_due(sys.argv[1])
