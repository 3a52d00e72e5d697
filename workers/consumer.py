"""Storing the answers that arrive on the Redis stream."""

import asyncio
import hashlib
import logging
import secrets
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import lru_cache

from pydantic import TypeAdapter, ValidationError

from app.errors import InvalidError, OverloadedError, UnavailableError
from app.fields import Label
from app.records import Answer, parse_answer
from app.store.stream import Entry, Stream
from app.tracking.batching import overlapped
from app.tracking.hub import Hub

logger = logging.getLogger(__name__)

_COURSE = TypeAdapter(Label)
_WAIT_SECONDS, _TRIES, _PART = 0.5, 3, 3_000

Pending = list[tuple[Entry, Answer]]
Refused = list[tuple[Entry, str]]


class _ErasedError(Exception):
    """Entries in hand may have been erased from the stream since they were read."""


@lru_cache(1_024)
def _course(name: bytes) -> str:
    try:
        return _COURSE.validate_python(name)
    except ValidationError:
        raise InvalidError("course: the entry needs this field, with a course's name") from None


def _parse(entry: Entry) -> tuple[str, Answer]:
    course = _course(entry.course)
    if not entry.response:
        raise InvalidError("response: the entry needs this field, with one answer as JSON")
    answer = parse_answer(entry.response)
    if answer.id is None:  # named after its entry, so that a redelivery counts once
        content = hashlib.blake2b(entry.response, digest_size=4).hexdigest()
        answer = answer._replace(id=f"stream-{entry.id}-{content}")
    return course, answer


async def _store(hub: Hub, course: str, pending: Pending, tries: int = 1) -> Refused:
    """A failure that is no outage is narrowed down by halves, so that it blocks nobody else."""
    try:
        outcomes = await hub.record_each(course, [answer for _, answer in pending], create=True)
    except (UnavailableError, OverloadedError):
        raise
    except Exception as error:
        if middle := len(pending) // 2:
            refused = await _store(hub, course, pending[:middle])
            return refused + await _store(hub, course, pending[middle:])
        if tries < _TRIES:
            return await _store(hub, course, pending, tries + 1)
        logger.exception("a stream entry failed %d times", _TRIES)
        return [(pending[0][0], f"storing it failed {_TRIES} times: {type(error).__name__}")]
    found = zip(pending, outcomes, strict=True)
    return [
        (entry, str(outcome)) for (entry, _), outcome in found if isinstance(outcome, Exception)
    ]


async def store_entries(
    hub: Hub, entries: list[Entry], require_unerased: Callable[[], Awaitable[None]]
) -> Refused:
    """Commit the entries, and return those that never can be, with the reasons."""
    refused = Refused()

    def parse(start: int) -> dict[str, Pending]:
        by_course = defaultdict(list)
        for entry in entries[start : start + _PART]:
            try:
                course, answer = _parse(entry)
                by_course[course].append((entry, answer))
            except InvalidError as error:
                refused.append((entry, str(error)))
        return by_course

    async def store(by_course: dict[str, Pending]) -> list[Refused | BaseException]:
        await require_unerased()
        storing = (_store(hub, course, pending) for course, pending in by_course.items())
        return await asyncio.gather(*storing, return_exceptions=True)

    async for _, outcomes in overlapped(map(parse, range(0, len(entries), _PART)), store):
        for outcome in outcomes:
            if isinstance(outcome, BaseException):
                raise outcome
            refused.extend(outcome)
    return refused


async def _store_and_settle(
    hub: Hub, stream: Stream, entries: list[Entry], deletions: int
) -> list[Entry]:
    """Returns the entries after these, which it reads meanwhile."""

    async def require_unerased() -> None:
        if await stream.deletions() != deletions:
            raise _ErasedError

    storing = asyncio.create_task(store_entries(hub, entries, require_unerased))
    try:
        ahead = await stream.read() if len(entries) > _PART else []
    finally:
        refused = await storing
    dead = {entry.id for entry, _ in refused}
    await stream.settle([entry for entry in entries if entry.id not in dead], refused)
    if refused:
        logger.warning("%d stream entries became dead letters", len(refused))
    return ahead


async def consume(hub: Hub, stream: Stream, stopping: asyncio.Event) -> None:
    worker, ahead, deletions = secrets.token_hex(8), list[Entry](), 0
    while not stopping.is_set():
        try:
            if not ahead:
                deletions = await stream.deletions()
            entries = await stream.take(worker, int(_WAIT_SECONDS * 1_000), ahead)
            if entries is not None:
                ahead = await _store_and_settle(hub, stream, entries, deletions)
                continue
        except _ErasedError:
            ahead = []
            continue
        except (UnavailableError, OverloadedError) as error:
            logger.warning("%s; the stream will be read again", error)
        ahead = []  # they stay pending
        with suppress(TimeoutError):
            await asyncio.wait_for(stopping.wait(), _WAIT_SECONDS)
