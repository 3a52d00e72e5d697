"""Operations on one learner's block for one skill: level, success rate and failure rate."""

import math

from models.compiled import kernel
from models.state import FAILURE, LEVEL, SUCCESS, Record

_DAY = 86_400.0


@kernel
def count_input(count: float, priors: Record) -> float:
    return math.log(1.0 + count) if priors.log_counts and count > 0.0 else count


@kernel
def _dot(vector: Record, inputs: Record) -> float:
    total: float = vector[LEVEL] + vector[SUCCESS] * inputs[SUCCESS]
    return total + vector[FAILURE] * inputs[FAILURE]


@kernel
def _spread(cell: Record) -> tuple[float, float, float]:
    """covariance @ inputs"""
    c, success, failure = cell.covariance, cell.inputs[SUCCESS], cell.inputs[FAILURE]
    return (
        c[0, 0] + c[0, 1] * success + c[0, 2] * failure,
        c[1, 0] + c[1, 1] * success + c[1, 2] * failure,
        c[2, 0] + c[2, 1] * success + c[2, 2] * failure,
    )


@kernel
def offset(cell: Record) -> tuple[float, float, float]:
    """(base, slope, variance) of what the block adds to the logit, given ability."""
    inputs = cell.inputs
    return _dot(cell.base, inputs), _dot(cell.slope, inputs), _dot(_spread(cell), inputs)


@kernel
def forgotten_share(since: float, now: float, priors: Record) -> float:
    """Zero when either time is unknown or the gap is negative."""
    if not now > since:
        return 0.0
    days = (now - since) / _DAY
    return 1.0 - (1.0 + days / priors.forgetting_days) ** -priors.forgetting_power


@kernel
def forgetting(cell: Record, ability: float, now: float, priors: Record) -> tuple[float, float]:
    """(fall in the level, rise in its variance) since the skill was last practised.

    Only what stands above general ability is forgotten, so time never raises a mean.
    """
    share = forgotten_share(cell.time, now, priors)
    if share == 0.0:
        return 0.0, 0.0
    base, slope, _ = offset(cell)
    return share * max(0.0, base + slope * ability + cell.shared_gain), share * priors.level


@kernel
def absorb(cell: Record, weight: float, shift: float, tilt: float, shrink: float) -> None:
    """The rank-one update along weight * covariance @ inputs."""
    spread = _spread(cell)
    for a in range(3):
        gain = weight * spread[a]
        cell.base[a] += gain * shift
        cell.slope[a] -= gain * tilt
        for b in range(3):
            cell.covariance[a, b] -= gain * weight * spread[b] * shrink


@kernel
def loosen(cell: Record, priors: Record) -> None:
    """Turn this answer's posterior into the next one's prior."""
    keep = 1.0 - priors.decay
    for a in range(3):
        cell.base[a] *= keep
        cell.slope[a] *= keep
        for b in range(3):
            cell.covariance[a, b] *= keep
    cell.covariance[LEVEL, LEVEL] += priors.decay * priors.level + priors.level_drift
    cell.covariance[SUCCESS, SUCCESS] += priors.decay * priors.personal_rate
    cell.covariance[FAILURE, FAILURE] += priors.decay * priors.personal_rate


@kernel
def add_to_totals(learner: Record, cell: Record, sign: float) -> None:
    base, slope, variance = offset(cell)
    weight = sign * cell.practice
    learner.total_base += weight * (base + cell.shared_gain)
    learner.total_loading += weight * (1.0 + slope)
    learner.total_variance += weight * cell.practice * variance
    learner.total_practice += weight


@kernel
def ability(learner: Record, base: float, loading: float, variance: float) -> tuple[float, float]:
    """Mean and variance of base + loading * general ability + N(0, variance)."""
    return base + loading * learner.mean, variance + loading * loading * learner.variance


@kernel
def skill_ability(learner: Record, cell: Record) -> tuple[float, float]:
    base, slope, variance = offset(cell)
    return ability(learner, base + cell.shared_gain, 1.0 + slope, variance)


@kernel
def overall_ability(learner: Record) -> tuple[float, float]:
    """The mean of the learner's skill abilities, weighted by practice."""
    if learner.total_practice == 0.0:
        return learner.mean, learner.variance
    scale = 1.0 / learner.total_practice
    base, loading = learner.total_base * scale, learner.total_loading * scale
    return ability(learner, base, loading, learner.total_variance * scale * scale)
