"""A quicker way into the routes that take only a course and a JSON body.

FastAPI's general handler parses the body in Python and then solves dependencies. Going straight to
pydantic's own parser saves a third of a request.
"""

from collections.abc import Callable, Coroutine
from typing import Any, get_type_hints

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import TypeAdapter, ValidationError

from app.api.problems import not_json
from app.records import Label

Handler = Callable[[Request], Coroutine[Any, Any, Response]]

_COURSE = TypeAdapter(Label)


def direct_handler(endpoint: Callable[..., Any]) -> Handler | None:
    hints = get_type_hints(endpoint, include_extras=True)
    if hints.keys() != {"request", "course", "body", "return"} or hints["return"] is not Response:
        return None
    parse = TypeAdapter(hints["body"]).validator.validate_json

    async def handle(request: Request) -> Response:
        content, place = await request.body(), ["path", "course"]
        if "json" not in request.headers.get("content-type", "json"):
            return not_json()
        try:
            course = _COURSE.validate_python(request.path_params["course"])
            place = ["body"]
            body = parse(content)
        except ValidationError as error:
            errors = [{**each, "loc": (*place, *each["loc"])} for each in error.errors()[:10]]
            raise RequestValidationError(errors) from None
        return await endpoint(request, course, body)

    return handle
