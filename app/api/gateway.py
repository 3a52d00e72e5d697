"""What happens to every request before it is routed."""

from urllib.parse import unquote

from starlette.convertors import Convertor, register_url_convertor
from starlette.types import ASGIApp, Receive, Scope, Send

from app.errors import InvalidError


class _Encoded(Convertor[str]):
    """A path segment that is decoded after routing, so that an id may hold a slash."""

    regex = "[^/]+"

    def convert(self, value: str) -> str:
        try:
            return unquote(value, errors="strict")
        except UnicodeError:
            raise InvalidError("path: an id must be percent-encoded UTF-8") from None

    def to_string(self, value: str) -> str:
        return value


register_url_convertor("id", _Encoded())


class Gateway:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["path"] = scope["raw_path"].decode(errors="replace")
        await self._app(scope, receive, send)
