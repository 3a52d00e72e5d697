"""What xAPI statements and Caliper events have in common."""

import hashlib
from collections.abc import Sequence

import orjson

from app import clock
from app.records import Statement

_TWIN_WINDOW = 5 * clock.SECOND


def fingerprint(content: object) -> str:
    try:
        canonical = orjson.dumps(content, option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError:
        raise ValueError("it is nested too deeply") from None
    return hashlib.blake2b(canonical, digest_size=16).hexdigest()


def without_totals(batch: Sequence[Statement]) -> list[Statement]:
    """A result whose parts are in the same batch is no answer itself."""
    wholes = {(s.answer.learner, parent) for s in batch if s.answer for parent in s.parents}
    return [s._replace(answer=None) if s.answer and s.answer[:2] in wholes else s for s in batch]


class Twins:
    """Tells when one result has been sent again under another verb."""

    def __init__(self, recent: dict[str, tuple[str, int]] | None = None) -> None:
        self._recent = recent or {}  # a result's fingerprint -> its last verb and time

    def is_twin(self, statement: Statement, time: int) -> bool:
        verb, then = self._recent.get(statement.result, (statement.verb, 0))
        if verb != statement.verb and abs(time - then) <= _TWIN_WINDOW:
            return True
        self._recent[statement.result] = statement.verb, time
        return False
