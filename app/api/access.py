"""Who may call a route. The key is checked before the body is read."""

import hmac
from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.types import Message

from app import limits
from app.api import gateway, problems  # noqa: F401 (gateway registers the `id` convertor)
from app.errors import TooLargeError, UnauthorizedError
from app.settings import Settings
from app.store import keys
from app.tracking.batching import Batcher
from app.tracking.hub import Hub


class Keyring:
    def __init__(self, hub: Hub, settings: Settings) -> None:
        self._hub = hub
        self._admin = keys.digest(settings.api_key.get_secret_value()) if settings.api_key else ""
        self._lookups = Batcher(self._look_up, hub.executor)

    def _look_up(self, digests: list[str]) -> list[bool]:
        with self._hub.database.connect() as connection:
            stored = {digest: keys.is_stored(connection, digest) for digest in set(digests)}
        return [stored[digest] for digest in digests]

    async def check(self, header: str) -> None:
        scheme, _, secret = header.partition(" ")
        if scheme.lower() != "bearer" or not secret.strip():
            raise UnauthorizedError("send a key in the header Authorization: Bearer KEY")
        digest = keys.digest(secret.strip())
        if not hmac.compare_digest(digest, self._admin) and not await self._lookups.submit(digest):
            raise UnauthorizedError("the key is not valid")


def _bounded(request: Request) -> Request:
    """The same request, but refusing a body past the limit, declared or not."""
    size = 0

    def check(length: int) -> None:
        if length > limits.BODY_BYTES:
            raise TooLargeError(f"the body is over the limit of {limits.BODY_BYTES >> 20} MiB")

    async def receive() -> Message:
        nonlocal size
        message = await request.receive()
        size += len(message.get("body", b""))
        check(size)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)


class _GuardedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            await request.app.state.keyring.check(request.headers.get("authorization", ""))
            return await handle(_bounded(request))

        return guarded


def guarded_router(tag: str, prefix: str = "/v1/courses/{course:id}") -> APIRouter:
    return APIRouter(
        prefix=prefix, tags=[tag], route_class=_GuardedRoute, responses=problems.DOCUMENTED
    )


def hub(request: Request) -> Hub:
    found: Hub = request.app.state.hub
    return found
