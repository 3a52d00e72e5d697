"""What every way in produces, and the rules that it must meet."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Annotated, Any, NamedTuple, NotRequired

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    StrictBool,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    with_config,
)
from pydantic.config import JsonDict
from pydantic_core import core_schema
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from app import clock, limits
from app.errors import InvalidError


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("text may not contain the NUL character")
    return text


_ID_RULE = f"use a whole number, or text of 1 to {limits.ID_LENGTH} characters with no NUL"


def _whole(number: float) -> int:
    if not number.is_integer():
        raise ValueError
    return int(number)


def _id_schema(*_: object) -> core_schema.CoreSchema:
    """Text or a whole number, checked without a call into Python: an answer has several ids."""
    text = partial(
        core_schema.str_schema, min_length=1, max_length=limits.ID_LENGTH, pattern=r"^[^\x00]*$"
    )
    real = core_schema.no_info_after_validator_function(
        _whole, core_schema.float_schema(strict=True)
    )
    numbers = (core_schema.int_schema(strict=True), real)
    return core_schema.union_schema(
        [
            text(strict=True),
            *(
                core_schema.chain_schema([each, text(coerce_numbers_to_str=True)])
                for each in numbers
            ),
        ],
        mode="left_to_right",
        custom_error_type="id",
        custom_error_message=_ID_RULE,
    )


def _distinct(names: list[str]) -> list[str]:
    return list(dict.fromkeys(names))


Label = Annotated[
    str, StringConstraints(min_length=1, max_length=limits.ID_LENGTH), AfterValidator(_without_nul)
]
Id = Annotated[
    str, GetPydanticSchema(_id_schema), WithJsonSchema(TypeAdapter(Label | int).json_schema())
]
Text = Annotated[
    str, StringConstraints(max_length=limits.TEXT_LENGTH), AfterValidator(_without_nul)
]
Instant = Annotated[datetime, AfterValidator(clock.in_range)]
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


# From a tuple of all the fields, in a third of the time that the constructors take.
as_answer: Callable[[Iterable[Any]], Answer] = partial(tuple.__new__, Answer)
as_receipt: Callable[[Iterable[Any]], Receipt] = partial(tuple.__new__, Receipt)


class Strict(BaseModel):
    """Refuses unknown fields: a misspelt one would otherwise be dropped without a word."""

    model_config = ConfigDict(extra="forbid")


class _Grade(TypedDict):
    correct: NotRequired[bool | None]
    score: NotRequired[
        Annotated[Score | None, Field(description="Partial credit, in place of `correct`.")]
    ]


def _credit(grade: _Grade) -> float:
    correct, score = grade.get("correct"), grade.get("score")
    if score is None:
        if correct is None:
            raise ValueError("give `correct`, or a `score` from 0 to 1")
        return 1.0 if correct else 0.0
    if correct not in (None, score):
        raise ValueError(f"`correct` is {correct} but `score` is {score}; send one")
    return score


def _strict(example: JsonDict) -> ConfigDict:
    return ConfigDict(extra="forbid", json_schema_extra={"examples": [example]})


@with_config(_strict({"correct": True}))
class Grade(_Grade):
    pass


@with_config(
    _strict({"id": "a-1", "learner": "s-17", "item": "q-4", "correct": True, "skills": ["area"]})
)
class Response(_Grade):
    """One answer that a learner gave."""

    learner: Id
    item: Id
    id: NotRequired[
        Annotated[
            Id | None, Field(description="Your id for this answer, which makes a retry safe.")
        ]
    ]
    timestamp: NotRequired[
        Annotated[Instant | None, Field(description="By default, the time of arrival.")]
    ]
    skills: NotRequired[Annotated[Skills | None, Field(description="Added to the item's skills.")]]
    features: NotRequired[Features | None]


def _answer(sent: Response) -> Answer:
    moment, skills = sent.get("timestamp"), tuple(sent.get("skills") or ())
    time, features = moment and clock.from_datetime(moment), sent.get("features") or None
    return as_answer(
        (sent["learner"], sent["item"], _credit(sent), sent.get("id"), time, skills, features, True)
    )


def _parsed(form: Any, read: Callable[[Any], Any]) -> GetPydanticSchema:
    """Validates JSON as `form`, and reads that. A model in between would double the cost."""
    return GetPydanticSchema(
        lambda _, schema_of: core_schema.no_info_after_validator_function(read, schema_of(form))
    )


Credit = Annotated[float, _parsed(Grade, _credit)]
SentAnswer = Annotated[Answer, _parsed(Response, _answer)]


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


_parse_response = TypeAdapter(SentAnswer).validator.validate_json


def parse_answer(text: bytes) -> Answer:
    """One answer from its JSON, as streams carry it."""
    if len(text) > limits.LINE_BYTES:
        raise InvalidError(f"the answer is over the limit of {limits.LINE_BYTES >> 20} MiB")
    try:
        return _parse_response(text)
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
