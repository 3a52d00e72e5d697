"""Values as files spell them. Each function raises ValueError with the cause."""

from datetime import datetime
from functools import lru_cache

from app import clock, limits

_WORDS = dict.fromkeys(("true", "yes", "correct", "right"), 1.0) | dict.fromkeys(
    ("false", "no", "incorrect", "wrong"), 0.0
)


def label(text: str, column: str) -> str:
    if not text:
        raise ValueError(f"{column} is empty")
    if len(text) > limits.ID_LENGTH or "\0" in text:
        raise ValueError(
            f"{column} must be at most {limits.ID_LENGTH} characters, none of them NUL"
        )
    return text


@lru_cache(4096)
def score(text: str) -> float:
    try:
        value = _WORDS[text.lower()] if text.isalpha() else float(text.replace(",", "."))
    except (KeyError, ValueError):
        value = -1.0
    if not 0.0 <= value <= 1.0:
        raise ValueError(f"correct is {text[:40]!r}; use true, false or a number from 0 to 1")
    return value


def instant(text: str) -> int:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(
            f"timestamp is {text[:40]!r}; use ISO 8601, as in 2026-03-01T09:30Z"
        ) from None
    return clock.from_datetime(moment)


@lru_cache(1 << 16)
def labels(text: str, column: str) -> tuple[str, ...]:
    """Ids joined by semicolons."""
    parts = (part.strip() for part in text.split(";"))
    found = tuple(dict.fromkeys(label(part, column) for part in parts if part))
    if len(found) > limits.SKILLS_PER_ITEM:
        raise ValueError(
            f"{column} has {len(found)} entries; the limit is {limits.SKILLS_PER_ITEM}"
        )
    return found
