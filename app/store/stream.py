"""The Redis stream of inbound answers, and its dead letters. Needs Redis 7."""

import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from redis import RedisError, ResponseError
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from app.errors import UnavailableError

STREAM, DEAD_LETTERS = "thetatrack:responses", "thetatrack:responses:dead"
GROUP = CONSUMER = "thetatrack"
_LEASE, _LEASE_MS = "thetatrack:consumer", 3_000
_DELETIONS = "thetatrack:deletions"
_PAGE = 15_000

# A full Redis refuses producers. These scripts still run then, so that the backlog can drain.
_JOIN = """#!lua flags=allow-oom
redis.pcall('XGROUP', 'CREATE', KEYS[1], ARGV[1], '0', 'MKSTREAM')
local holder = redis.call('GET', KEYS[2])
if holder and holder ~= ARGV[2] then return 0 end
redis.call('SET', KEYS[2], ARGV[2], 'PX', ARGV[3])
return 1"""
_BURY = """#!lua flags=allow-oom
if redis.call('XACK', KEYS[1], ARGV[1], ARGV[2]) == 1 then
  redis.call('XADD', KEYS[2], '*', 'entry', ARGV[2], 'course', ARGV[3], 'response', ARGV[4],
    'error', ARGV[5])
end"""
_COUNT = """#!lua flags=allow-oom
redis.call('INCR', KEYS[1])"""


class Entry(NamedTuple):
    id: str
    course: bytes
    response: bytes

    @property
    def milliseconds(self) -> int:
        return _position(self.id)[0]


class Backlog(NamedTuple):
    entries: int
    seconds: float
    dead_letters: int


def _position(entry_id: str) -> tuple[int, int]:
    milliseconds, count = entry_id.split("-")
    return int(milliseconds), int(count)


def _entries(replies: Sequence[Any]) -> list[Entry]:
    return [
        Entry(entry_id.decode(), fields.get(b"course", b""), fields.get(b"response", b""))
        for entry_id, fields in replies
    ]


class Stream:
    def __init__(self, url: str) -> None:
        # One immediate retry replaces a connection that a restart of Redis has left dead.
        self.client: Any = Redis.from_url(
            url,
            protocol=2,
            socket_connect_timeout=2,
            socket_timeout=10,
            retry=Retry(NoBackoff(), 1),
        )

    @asynccontextmanager
    async def _redis(self) -> AsyncIterator[Any]:
        try:
            yield self.client
        except (RedisError, OSError) as error:
            raise UnavailableError("Redis is not available") from error

    async def take(self, worker: str, wait_ms: int, ahead: list[Entry]) -> list[Entry] | None:
        """The oldest entries not yet acknowledged, whoever had them. None if it is not our turn.

        Every batch starts at the oldest such entry, which keeps each learner's order even when two
        workers overlap. The lease only saves them from doing the same work. `ahead` is what the
        caller has already had from `read`, and is returned if it starts there.
        """
        async with self._redis() as redis:
            if not await redis.eval(_JOIN, 2, STREAM, _LEASE, GROUP, worker, _LEASE_MS):
                return None
            if not (oldest := await self._oldest_pending(GROUP)):
                if not (ahead := await self.read(wait_ms)):
                    return []
                oldest = await self._oldest_pending(GROUP)
            if ahead and ahead[0].id == oldest:
                return ahead
            return _entries((await redis.xautoclaim(STREAM, GROUP, CONSUMER, 0, count=_PAGE))[1])

    async def read(self, wait_ms: int | None = None) -> list[Entry]:
        """Entries that nobody has had yet."""
        async with self._redis() as redis:
            found = await redis.xreadgroup(GROUP, CONSUMER, {STREAM: ">"}, _PAGE, wait_ms)
        return _entries(found[0][1]) if found else []

    async def _oldest_pending(self, group: str | bytes) -> str | None:
        oldest = (await self.client.xpending(STREAM, group))["min"]
        return oldest and oldest.decode()

    async def settle(self, done: Sequence[Entry], refused: Sequence[tuple[Entry, str]]) -> None:
        """Acknowledge what is committed, move what never will be, and trim behind both."""
        async with self._redis() as redis:
            if done:
                await redis.xack(STREAM, GROUP, *(entry.id for entry in done))
            for entry, reason in refused:
                await redis.eval(_BURY, 2, STREAM, DEAD_LETTERS, GROUP, *entry, reason)
            needed = [await self._first_needed(group) for group in await redis.xinfo_groups(STREAM)]
            if needed:
                await redis.xtrim(STREAM, minid=min(needed, key=_position), approximate=False)

    async def _first_needed(self, group: dict[str, Any]) -> str:
        if group["pending"] and (oldest := await self._oldest_pending(group["name"])):
            return oldest
        milliseconds, count = _position(group["last-delivered-id"].decode())
        return f"{milliseconds}-{count + 1}"

    async def backlog(self) -> Backlog:
        async with self._redis() as redis:
            try:
                groups = await redis.xinfo_groups(STREAM)
            except ResponseError:  # there is no stream yet
                groups = []
            ours = next((group for group in groups if group["name"] == GROUP.encode()), None)
            start = await self._first_needed(ours) if ours else "-"
            oldest = _entries(await redis.xrange(STREAM, start, count=1))
            is_known = ours is not None and ours["lag"] is not None
            waiting = (
                ours["lag"] + ours["pending"] if ours and is_known else await redis.xlen(STREAM)
            )
            age = max(0.0, time.time() - oldest[0].milliseconds / 1_000) if oldest else 0.0
            return Backlog(waiting if oldest else 0, age, await redis.xlen(DEAD_LETTERS))

    async def delete(self, course: str, is_unwanted: Callable[[Entry], bool], *keys: str) -> None:
        """Delete the course's matching entries from these streams."""
        async with self._redis() as redis:
            for key in keys:
                start = "-"
                while page := _entries(await redis.xrange(key, start, count=_PAGE)):
                    ids = [e.id for e in page if e.course == course.encode() and is_unwanted(e)]
                    if ids:
                        await redis.xdel(key, *ids)
                    start = f"({page[-1].id}"
            await redis.eval(_COUNT, 1, _DELETIONS)

    async def deletions(self) -> int:
        """When this changes, entries that were read before may have been erased."""
        async with self._redis() as redis:
            return int(await redis.get(_DELETIONS) or 0)
