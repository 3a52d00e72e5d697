"""xAPI 1.0.3 and 2.0 statements. Only what is read is checked: real senders bend the rest."""

import re
from typing import Annotated, Any, Self
from uuid import NAMESPACE_OID, UUID, uuid5

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    ValidationError,
    model_validator,
)
from pydantic.alias_generators import to_camel

from app import clock, limits
from app.fields import Id, Instant, describe
from app.ingest.cells import label
from app.ingest.statements import fingerprint
from app.records import Answer, Statement

_VOIDED = "http://adlnet.gov/expapi/verbs/voided"
_ANSWERING = {"answered", "evaluated", "responded"}
_NOT_GRADING = {"attempted", "interacted", "progressed", "experienced", "initialized", "launched"}
_WHOLES = re.compile(r"assessment|attempt|course|module|lesson|quiz|section|unit|exam", re.I)
_SKILLS = re.compile(r"skill|competenc|objective|concept|topic|knowledge|tag$", re.I)
_NOT_SKILLS = re.compile(r"attempt|course|source|profile|site|lms|application|interaction", re.I)
_PLUMBING = re.compile(r"h5p\.org/libraries|w3id\.org/xapi/|moodle\.org")
_RELATIONS = ("category", "other", "parent", "grouping")
_Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]


class _Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class _Account(_Part):
    name: Id
    home_page: str = ""


class _Actor(_Part):
    object_type: str = "Agent"
    mbox: str | None = Field(None, pattern="^mailto:.")
    mbox_sha1sum: str | None = Field(None, alias="mbox_sha1sum", min_length=1)
    openid: str | None = Field(None, min_length=1)
    account: _Account | None = None

    @model_validator(mode="after")
    def _is_identified(self) -> Self:
        count = sum(map(bool, (self.mbox, self.mbox_sha1sum, self.openid, self.account)))
        if count > 1 or (count == 0 and self.object_type != "Group"):
            raise ValueError("give exactly one of mbox, mbox_sha1sum, openid and account")
        return self

    def learner(self) -> str:
        if self.account:
            return f"{self.account.home_page}|{self.account.name}".removeprefix("|")
        return (
            self.mbox.removeprefix("mailto:")
            if self.mbox
            else self.mbox_sha1sum or self.openid or ""
        )


class _Definition(_Part):
    type: str = ""
    interaction_type: str = ""


class _Object(_Part):
    object_type: str = "Activity"
    id: str = ""
    definition: _Definition = _Definition()

    @property
    def kind(self) -> str:
        return self.definition.type.rstrip("/").rpartition("/")[2]


class _Score(_Part):
    scaled: _Number | None = Field(None, ge=-1, le=1)
    raw: _Number | None = None
    min: _Number | None = None
    max: _Number | None = None


class _Result(_Part):
    success: StrictBool | None = None
    score: _Score = _Score()

    def credit(self) -> float | None:
        """Raw marks come first, because some senders get `scaled` wrong."""
        raw, least, most = self.score.raw, self.score.min or 0.0, self.score.max
        if most is not None and most <= least:
            return None  # worth no points
        if raw is not None and most is not None:
            if raw > most or (self.score.min is not None and raw < least):
                raise ValueError("result.score.raw: it is not between min and max")
            return min(1.0, max(0.0, (raw - least) / (most - least)))
        if self.score.scaled is not None:
            return max(0.0, self.score.scaled)
        return None if self.success is None else float(self.success)


_Activities = Annotated[list[_Object], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]


class _Context(_Part):
    context_activities: dict[str, _Activities] = {}


class _Verb(_Part):
    id: str = Field(min_length=1)


class _Statement(_Part):
    id: UUID | None = None
    actor: _Actor
    verb: _Verb
    object: _Object
    result: _Result = _Result()
    context: _Context = _Context()
    timestamp: Instant | None = None

    def related(self, *relations: str) -> list[_Object]:
        found = self.context.context_activities
        return [each for relation in relations for each in found.get(relation, ()) if each.id]

    def is_question(self, verb: str) -> bool:
        """False for a quiz or another container, whose score is the total of its parts."""
        target = self.object
        if target.object_type != "Activity" or target.definition.interaction_type == "compound":
            return False
        if target.definition.interaction_type or target.kind in ("cmi.interaction", "question"):
            return verb not in _NOT_GRADING
        is_h5p = any("h5p.org/libraries" in each.id for each in self.related("category"))
        return verb in _ANSWERING and not is_h5p and not _WHOLES.search(target.kind)

    def skills(self) -> list[str]:
        """Activities typed as skills; or else the categories; or else the nearest grouping."""

        def usable(*relations: str) -> list[_Object]:
            found = self.related(*relations)
            return [
                a for a in found if not _NOT_SKILLS.search(a.kind) and not _PLUMBING.search(a.id)
            ]

        related = self.related(*_RELATIONS)
        typed = [each for each in related if _SKILLS.search(each.kind)]
        chosen = typed or usable("category", "other") or usable("parent", "grouping")[:1]
        return list(dict.fromkeys(label(each.id, "a context activity's id") for each in chosen))


def looks_like(document: Any) -> bool:
    return isinstance(document, dict) and "actor" in document and "verb" in document


def _answer(statement: _Statement, verb: str) -> Answer | None:
    credit = statement.result.credit()
    if credit is None or statement.actor.object_type == "Group" or not statement.is_question(verb):
        return None
    return Answer(
        label(statement.actor.learner(), "actor"),
        label(statement.object.id, "object.id"),
        credit,
        None,
        clock.from_datetime(statement.timestamp) if statement.timestamp else None,
        tuple(statement.skills()[: limits.SKILLS_PER_ITEM]),
    )


def read(document: Any) -> Statement:
    """Raises ValueError if the statement is not valid."""
    try:
        statement = _Statement.model_validate(document)
    except ValidationError as error:
        raise ValueError(describe(error)) from None
    target, voids = statement.object, None
    if statement.verb.id == _VOIDED:
        if target.object_type != "StatementRef":
            raise ValueError("object: a voiding statement needs a StatementRef")
        voids = str(UUID(target.id))
    elif target.object_type == "Activity" and not target.id:
        raise ValueError("object.id: an activity needs one")
    verb = statement.verb.id.rstrip("/").rpartition("/")[2]
    answer = _answer(statement, verb)
    # What the specification lets differ between two copies of a statement is left out.
    time = statement.timestamp and clock.from_datetime(statement.timestamp) // 1_000
    content = statement.actor.learner(), statement.verb.id, target.id, document.get("result"), time
    content_hash = fingerprint(
        [content, sorted(each.id for each in statement.related(*_RELATIONS))]
    )
    key = str(statement.id) if statement.id else None
    if key is None and answer and answer.timestamp is not None:  # so that it counts once if resent
        key = str(uuid5(NAMESPACE_OID, content_hash))
    return Statement(
        key,
        content_hash,
        answer and answer._replace(id=key),
        voids,
        verb[:100].replace("\0", ""),
        fingerprint(answer[:3]) if answer else "",
        tuple(each.id for each in statement.related("parent")),
    )
