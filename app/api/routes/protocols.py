"""Receivers for xAPI statements and Caliper events."""

import re
import uuid
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Query, Request, Response

from app import limits
from app.api.access import allow, guarded_router, hub, may_create
from app.api.problems import problem
from app.api.replies import reply
from app.errors import ConflictError, MalformedError, TooLargeError
from app.fields import Label
from app.ingest import caliper, xapi
from app.ingest.statements import Twins, without_totals
from app.records import Answer, Statement
from app.store import removal, statements
from app.store.keys import WRITE
from app.tracking import corrections, events, recording
from app.tracking.state import CourseState
from app.tracking.transaction import Transaction

router = guarded_router("protocols", "")
open_router = APIRouter(tags=["protocols"])

_JSON_BODY = {"requestBody": {"required": True, "content": {"application/json": {"schema": {}}}}}
_VERSION = {"name": "X-Experience-API-Version", "in": "header", "required": True}
_XAPI = (
    allow(WRITE)
    | _JSON_BODY
    | {"parameters": [_VERSION | {"schema": {"enum": ["1.0.3", "2.0.0"]}}]}
)


def _within_limits(state: CourseState, answers: Sequence[Answer]) -> Iterator[Answer]:
    """Skills here are only inferred, so an item that has its fill of them still takes answers."""
    tags: dict[str, set[str]] = {}
    for answer in answers:
        skills = tags.setdefault(answer.item, set(state.skills_of(answer.item)))
        if len(skills.union(answer.skills)) > limits.SKILLS_PER_ITEM:
            yield answer._replace(skills=())
        else:
            skills.update(answer.skills)
            yield answer


def _store(transaction: Transaction, batch: Sequence[Statement]) -> None:
    """All or nothing. A known id changes nothing, and is a conflict if its content differs."""
    connection, head = transaction.connection, transaction.state.position
    # An activity that has been the parent of an answer is remembered, since its score is a total.
    wholes = {f"whole {parent}" for each in batch if each.answer for parent in each.parents}
    objects = {f"whole {each.answer.item}" for each in batch if each.answer}
    known = statements.contents(
        connection, head, {each.id or "" for each in batch} | wholes | objects
    )
    batch = [
        s._replace(answer=None) if s.answer and f"whole {s.answer.item}" in known else s
        for s in batch
    ]
    twins = Twins(statements.recent_results(connection, head, {each.result for each in batch}))
    new: list[tuple[Statement, int | None]] = []
    for each in batch:
        key, content = each.id or "", removal.digest(head, each.content)
        if key not in known:
            known[key], time = content, each.answer and (each.answer.timestamp or transaction.now)
            new.append((each, time if time and not twins.is_twin(each, time) else None))
        elif known[key] != content:
            raise ConflictError(f"id {key!r} already names a different statement")
    answers = [s.answer._replace(id=s.id) for s, time in new if s.answer and time is not None]
    (outcome,) = recording.record(transaction, [list(_within_limits(transaction.state, answers))])
    if isinstance(outcome, Exception):
        raise outcome
    corrections.void_whenever(transaction, [each.voids for each, _ in new if each.voids])
    if new and transaction.state.position.head == 0:
        transaction.emit(events.DESCRIBED, {})  # a first write makes the course, answer or not
    statements.add(
        connection, head, new + [(Statement(key, "", None), None) for key in wholes - known.keys()]
    )


async def _body(request: Request) -> Any:
    try:
        return orjson.loads(await request.body())
    except orjson.JSONDecodeError as error:
        raise MalformedError(f"the body is not valid JSON: {error.msg}") from None


def _is_json(request: Request) -> bool:
    return "json" in request.headers.get("content-type", "json").partition(";")[0].lower()


async def _receive(
    request: Request, course: str, statement_id: str | None = None
) -> list[str | None]:
    if not re.fullmatch(r"[12]\.0(\.\d+)?", request.headers.get("x-experience-api-version", "")):
        raise MalformedError("send the header X-Experience-API-Version, as 1.0.3 or 2.0.0")
    if not _is_json(request):
        raise MalformedError("send application/json; attachments are not accepted")
    body = await _body(request)
    if statement_id is not None and (
        not isinstance(body, dict)
        or str(body.setdefault("id", statement_id)).lower() != statement_id.lower()
    ):
        raise MalformedError("statementId: send one statement, with this id or with none")
    documents, batch = body if isinstance(body, list) else [body], []
    if len(documents) > limits.BATCH:
        raise TooLargeError(f"send at most {limits.BATCH:,} statements at a time")
    for place, document in enumerate(documents):
        try:
            batch.append(xapi.read(document))
        except ValueError as error:
            raise MalformedError(f"statement {place}: {error}") from None
    given = [each.id for each, sent in zip(batch, documents, strict=True) if sent.get("id")]
    if len(set(given)) < len(given):
        raise MalformedError("two statements in the batch have the same id")
    batch = [each._replace(id=each.id or str(uuid.uuid4())) for each in without_totals(batch)]
    await hub(request).write(course, partial(_store, batch=batch), may_create(request))
    return [each.id for each in batch]


@router.post("/xapi/{course:id}/statements", response_model=list[str], openapi_extra=_XAPI)
async def post_statements(request: Request, course: Label) -> Response:
    """One statement or a list. Replies with their ids, in order."""
    return reply(await _receive(request, course))


@router.put("/xapi/{course:id}/statements", status_code=204, openapi_extra=_XAPI)
async def put_statement(
    request: Request, course: Label, statement_id: Annotated[str, Query(alias="statementId")] = ""
) -> None:
    await _receive(request, course, statement_id)


@open_router.get("/xapi/{course:id}/about")
async def describe_xapi(course: str) -> dict[str, list[str]]:
    return {"version": ["1.0.3", "2.0.0"]}


@router.post(
    "/caliper/{course:id}", response_class=Response, openapi_extra=allow(WRITE) | _JSON_BODY
)
async def post_envelope(request: Request, course: Label) -> Response:
    if not _is_json(request):
        return problem(415, "send the envelope as application/json")
    try:
        batch = [each for each in caliper.read_envelope(await _body(request)) if each.answer]
    except ValueError as error:
        raise MalformedError(str(error)) from None
    await hub(request).write(course, partial(_store, batch=batch), may_create(request))
    return Response()
