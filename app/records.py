"""What every way in produces, and the rules that it must meet."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Annotated, Any, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StringConstraints,
    ValidationError,
    model_validator,
)

from app import clock, limits
from app.errors import InvalidError


def _number_as_text(value: object) -> object:
    if type(value) is float and value.is_integer():
        return str(int(value))
    return str(value) if type(value) is int else value


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("text may not contain the NUL character")
    return text


def _in_range(moment: datetime) -> datetime:
    clock.from_datetime(moment)
    return moment


def _distinct(names: list[str]) -> list[str]:
    return list(dict.fromkeys(names))


Label = Annotated[
    str, StringConstraints(min_length=1, max_length=limits.ID_LENGTH), AfterValidator(_without_nul)
]
Id = Annotated[Label, BeforeValidator(_number_as_text, json_schema_input_type=Label | int)]
Text = Annotated[
    str, StringConstraints(max_length=limits.TEXT_LENGTH), AfterValidator(_without_nul)
]
Instant = Annotated[datetime, AfterValidator(_in_range)]
Score = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Skills = Annotated[list[Id], Field(max_length=limits.SKILLS_PER_ITEM), AfterValidator(_distinct)]
Groups = Annotated[list[Id], Field(max_length=limits.GROUPS_PER_LEARNER), AfterValidator(_distinct)]
_Number = Annotated[float, Field(strict=True, ge=-1e18, le=1e18, allow_inf_nan=False)]
Features = Annotated[
    dict[Label, StrictBool | _Number | Text | None], Field(max_length=limits.FEATURES)
]


class Answer(NamedTuple):
    """A valid answer, on its way to the log."""

    learner: str
    item: str
    score: float
    id: str | None = None
    timestamp: int | None = None
    skills: tuple[str, ...] = ()
    features: dict[str, Any] | None = None
    live: bool = True  # with no timestamp, a live answer gets its arrival time; others stay undated


class Statement(NamedTuple):
    """An xAPI statement or Caliper event, which may or may not be an answer."""

    id: str | None
    content: str  # a fingerprint, to tell a retry from a conflict
    answer: Answer | None
    voids: str | None = None
    verb: str = ""
    result: str = ""  # a fingerprint of the learner, item and score
    parents: tuple[str, ...] = ()


class Receipt(NamedTuple):
    """The first reply to an answer, which its retries get again. Sequence 0: it was erased."""

    id: str
    sequence: int
    probability: float
    mean: float
    sd: float
    model: str
    duplicate: bool = False


class Strict(BaseModel):
    """Refuses unknown fields: a misspelt one would otherwise be dropped without a word."""

    model_config = ConfigDict(extra="forbid")


class Graded(Strict):
    correct: bool | None = None
    score: Score | None = Field(None, description="Partial credit, in place of `correct`.")

    @model_validator(mode="after")
    def _has_one_grade(self) -> Self:
        if self.correct is None and self.score is None:
            raise ValueError("give `correct`, or a `score` from 0 to 1")
        if self.correct is not None and self.score not in (None, self.correct):
            raise ValueError(f"`correct` is {self.correct} but `score` is {self.score}; send one")
        return self

    @property
    def credit(self) -> float:
        return float(bool(self.correct)) if self.score is None else self.score


class Response(Graded):
    """One answer that a learner gave."""

    learner: Id
    item: Id
    id: Id | None = Field(None, description="Your id for this answer, which makes a retry safe.")
    timestamp: Instant | None = Field(None, description="By default, the time of arrival.")
    skills: Skills | None = Field(None, description="Added to the item's skills.")
    features: Features | None = None

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"id": "a-1", "learner": "s-17", "item": "q-4", "correct": True, "skills": ["area"]}
            ]
        }
    )

    def answer(self) -> Answer:
        timestamp = None if self.timestamp is None else clock.from_datetime(self.timestamp)
        skills, features = tuple(self.skills or ()), self.features or None
        fields = self.learner, self.item, self.credit, self.id, timestamp, skills, features, True
        return Answer._make(fields)


class ItemDescription(Strict):
    """A field that is left out keeps its value; null clears it."""

    item: Id
    skills: Skills | None = Field(None, description="Replaces the item's skills.")
    domain: Id | None = None
    subject: Id | None = None
    title: Text | None = None
    url: Text | None = None
    retired: bool | None = Field(None, description="A retired item is never recommended.")


class LearnerDescription(Strict):
    """A field that is left out keeps its value; null clears it."""

    learner: Id
    name: Text | None = None
    groups: Groups | None = Field(None, description="Replaces the learner's groups.")
    features: Features | None = None


def describe(error: ValidationError) -> str:
    found = field_errors(error.errors())
    return "; ".join(f"{field}: {message}" if field else message for field, message in found)


def parse_answer(text: bytes) -> Answer:
    """One answer from its JSON, as streams carry it."""
    if len(text) > limits.LINE_BYTES:
        raise InvalidError(f"the answer is over the limit of {limits.LINE_BYTES >> 20} MiB")
    try:
        return Response.model_validate_json(text).answer()
    except ValidationError as error:
        raise InvalidError(describe(error)) from None


def field_errors(errors: Sequence[Mapping[str, Any]], most: int = 10) -> list[tuple[str, str]]:
    """Pydantic's errors as (field, message), with fields such as `responses[3].item`."""
    found = []
    for error in errors[:most]:
        parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"])
        field = "".join(parts).lstrip(".")[:200].encode(errors="replace").decode()
        found.append((field, error["msg"].removeprefix("Value error, ")))
    return found
