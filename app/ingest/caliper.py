"""Caliper 1.1 and 1.2. Only the GradeEvent of an item is an answer."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from app import clock, limits
from app.errors import InvalidError
from app.fields import Instant, Label, describe
from app.ingest.cells import label
from app.ingest.statements import fingerprint
from app.records import Answer, Statement

Entity = dict[str, Any]

_VERSIONS = re.compile(r"https?://purl\.imsglobal\.org/ctx/caliper/v1p[12]")
_ITEM_PATH = re.compile(r"[/:](items?|questions?)[/:]", re.IGNORECASE)


class _Envelope(BaseModel):
    sensor: str = Field(min_length=1)
    send_time: Instant = Field(alias="sendTime")
    data_version: str = Field(alias="dataVersion")
    data: list[Entity] = Field(max_length=limits.BATCH)


class _GradeEvent(BaseModel):
    id: Label
    event_time: Instant = Field(alias="eventTime")
    object: str | Entity
    generated: str | Entity | None = None


class _Score(BaseModel):
    given: Annotated[float, Field(allow_inf_nan=False)] | None = Field(None, alias="scoreGiven")
    most: Annotated[float, Field(allow_inf_nan=False)] | None = Field(None, alias="maxScore")


def _described(data: list[Entity]) -> dict[str, Entity]:
    """Everything that the envelope says of each IRI, anywhere."""
    found: dict[str, Entity] = {}
    waiting: list[Any] = [data]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict) and isinstance(value.get("id"), str):
            known = found.setdefault(value["id"], {})
            known.update({key: each for key, each in value.items() if key not in known})
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
    return found


def _answer(event: _GradeEvent, described: dict[str, Entity]) -> Answer | None:
    def entity(value: Any) -> Entity:
        own = {"id": value} if isinstance(value, str) else value if isinstance(value, dict) else {}
        return (
            described.get(own["id"], {}) | own
            if isinstance(own.get("id"), str)
            else own | {"id": ""}
        )

    generated = entity(event.generated)
    attempt = entity(generated.get("attempt")) | entity(event.object)
    learner = entity(attempt.get("assignee"))
    item = entity(attempt.get("assignable"))
    # Of a bare IRI, only its path or a parent attempt can tell that it is an item.
    is_item = _ITEM_PATH.search(item["id"]) or "isPartOf" in attempt
    if item.get("type", "AssessmentItem" if is_item else None) not in (
        "AssessmentItem",
        "Question",
    ):
        return None
    score = _Score.model_validate({"maxScore": item.get("maxScore")} | generated)
    if (
        score.given is None
        or not score.most
        or score.most < 0
        or not learner["id"]
        or not item["id"]
    ):
        return None
    objectives = item.get("learningObjectives")
    skills = [entity(each)["id"] for each in objectives] if isinstance(objectives, list) else []
    return Answer(
        label(learner["id"], "assignee"),
        label(item["id"], "assignable"),
        min(1.0, max(0.0, score.given / score.most)),
        event.id,
        clock.from_datetime(event.event_time),
        tuple(
            dict.fromkeys(label(skill, "objective") for skill in skills[: limits.SKILLS_PER_ITEM])
        ),
    )


def _events(data: list[Entity]) -> list[Statement]:
    described, found = _described(data), []
    for place, entry in enumerate(data):
        answer = None
        if entry.get("type") == "GradeEvent":
            try:
                answer = _answer(_GradeEvent.model_validate(entry), described)
            except ValueError as error:
                cause = describe(error) if isinstance(error, ValidationError) else error
                raise ValueError(f"data[{place}]: {cause}") from None
        found.append(Statement(answer and answer.id, fingerprint(answer and answer[:5]), answer))
    return found


def read_envelope(document: Any) -> list[Statement]:
    """Raises ValueError for a bad envelope, and InvalidError for another version."""
    try:
        envelope = _Envelope.model_validate(document)
    except ValidationError as error:
        raise ValueError(describe(error)) from None
    if not _VERSIONS.fullmatch(envelope.data_version):
        raise InvalidError("dataVersion: only Caliper 1.1 and 1.2 are supported")
    return _events(envelope.data)


def looks_like(document: Any) -> bool:
    return isinstance(document, dict) and ("dataVersion" in document or "eventTime" in document)


def read_any(document: Any) -> list[Statement]:
    """A file may hold envelopes or bare events."""
    is_bare = isinstance(document, dict) and "data" not in document
    return _events([document]) if is_bare else read_envelope(document)
