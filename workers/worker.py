"""The worker's loop. Each training run is a process of its own, which returns its memory."""

import logging
import signal
import subprocess
import threading

from app.errors import UnavailableError
from app.settings import Settings
from app.store import runs
from app.store.database import Database
from app.store.migrate import open_database
from workers import children, schedule

logger = logging.getLogger(__name__)

_POLL_SECONDS = 1.0


def _claim(database: Database, settings: Settings) -> str | None:
    """A course that is due and that nobody is training. Runs that died are reported on the way."""
    with database.read() as connection:
        courses = schedule.due(connection, settings)
    for course in courses:
        with database.try_lock(course.id) as is_free:
            if not is_free:
                continue
            with database.write() as connection:
                if not runs.fail_running(connection, course.id):
                    return course.name
            logger.warning("a training run of course %r died, and will be retried", course.name)
    return None


def work(settings: Settings) -> None:
    """Run until SIGTERM."""
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    database = open_database(settings.database_url)
    training: subprocess.Popen[bytes] | None = None
    try:
        while not stopping.is_set():
            try:
                if training is None or training.poll() is not None:
                    course = _claim(database, settings)
                    training = (
                        None if course is None else children.spawn("workers.retraining", course)
                    )
            except UnavailableError as error:
                logger.warning("%s; the worker will keep trying", error)
            stopping.wait(_POLL_SECONDS)
    finally:
        if training is not None:
            children.stop(training)


if __name__ == "__main__":
    children.follow_parent()
    work(Settings())
