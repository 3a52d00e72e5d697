"""Choosing priors by the log loss of learners who were held out."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from models.log import Array, Log
from models.metrics import log_loss
from models.priors import Priors
from models.tracker import Tags, Tracker

_SHARES = {"decay", "form_decay"}  # must stay below 1


def held_out_loss(priors: Priors, tags: Tags, log: Log, is_held_out: Array) -> float:
    tracker = Tracker(priors)
    tracker.tag(tags)
    tracker.learn(log[~is_held_out])
    held_out = log[is_held_out]
    return log_loss(held_out.score, tracker.learn(held_out, frozen=True)["probability"])


def search(
    loss: Callable[[Priors], float],
    start: Priors,
    names: Iterable[str],
    factors: Iterable[float] = (2.0, 2.0, 1.4),
    least_gain: float = 2e-5,
) -> Priors:
    """Coordinate search on a log scale: one sweep per factor, one step per setting and sweep."""
    best, lowest, names = start, loss(start), list(names)
    for factor in factors:
        for name in names:
            for value in (getattr(best, name) * factor, getattr(best, name) / factor):
                if value == 0.0 or (name in _SHARES and value >= 1.0):
                    continue
                candidate = replace(best, **{name: value})
                if (found := loss(candidate)) < lowest - least_gain:
                    best, lowest = candidate, found
                    break
    return best
