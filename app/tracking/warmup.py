"""Loading every kernel at start, so that no request waits for the compiler."""

from models import estimates
from models.log import Log
from models.tracker import Tracker
from models.trajectory import trajectory


def compile_kernels() -> None:
    tracker, log = Tracker(), Log.of([1], [1], [1.0])
    tracker.tag({1: [1]})
    tracker.learn(log)
    trajectory(tracker, log)
    trajectory(tracker, log, skill=1)
    estimates.difficulties(tracker, [1])
