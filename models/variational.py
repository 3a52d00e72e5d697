"""The variational step for one answer, in the one dimension that its likelihood sees."""

import math

from models.compiled import kernel

_TOLERANCE = 0.02  # logits; Newton's error after a step this small is about its square
_MAX_STEPS = 50


@kernel
def _flattening(variance: float) -> float:
    return 1.0 / math.sqrt(1.0 + math.pi / 8.0 * variance)


@kernel
def sigmoid(logit: float) -> float:
    # Bounded so that no probability rounds to exactly 0 or 1.
    return 1.0 / (1.0 + math.exp(-max(-30.0, min(30.0, logit))))


@kernel
def expected_logit(mean: float, variance: float) -> float:
    """The logit of E[sigmoid(z)] for z ~ N(mean, variance), by the probit approximation."""
    return mean * _flattening(variance)


@kernel
def fit_answer(mean: float, variance: float, score: float) -> tuple[float, float]:
    """Maximise E_q[log p(score | z)] - KL(q || N(mean, variance)) over Gaussians q.

    Returns (pull, precision), where q = N(mean + variance * pull, 1 / (1 / variance + precision)).
    At the optimum, pull = score - E_q[sigmoid(z)] and precision = E_q[sigmoid'(z)].
    """
    pull, precision = 0.0, 0.0
    for attempt in range(_MAX_STEPS):
        flattening = _flattening(variance / (1.0 + variance * precision))
        logit = flattening * (mean + variance * pull)
        chance = sigmoid(logit)
        precision = flattening * chance * (1.0 - chance)
        step = (score - chance - pull) / (1.0 + variance * precision)
        shift = abs(step) * variance * flattening
        # In the sigmoid's flat tails a full Newton step overshoots, so it is shortened.
        reach = 1.0 + abs(logit)
        pull += step * reach / shift if shift > reach else step
        if attempt > 0 and shift < _TOLERANCE:
            break
    return pull, precision
