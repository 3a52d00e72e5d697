"""Files that describe items and learners."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from app.ingest import cells
from app.ingest.sheets import open_sheet
from app.records import ItemDescription, LearnerDescription, field_errors

Description = TypeVar("Description", bound=BaseModel)


def _read(
    path: Path,
    key: str,
    kind: type[Description],
    fields: Callable[[dict[str, str]], dict[str, Any]],
) -> Iterator[Description]:
    with open_sheet(path, (key,)) as sheet:
        for line, row in sheet.rows:
            try:
                yield kind.model_validate(fields(dict(zip(sheet.header, row, strict=False))))
            except ValidationError as error:
                raise sheet.refuse(line, ": ".join(field_errors(error.errors())[0])) from None
            except ValueError as error:
                raise sheet.refuse(line, error) from None


def _item(row: dict[str, str]) -> dict[str, Any]:
    fields: dict[str, Any] = {
        name: row[name] for name in ItemDescription.model_fields if row.get(name)
    }
    if "skills" in row:
        fields["skills"] = cells.labels(row["skills"], "skills")
    return fields


def _feature(text: str) -> float | str:
    try:
        number = float(text)
    except ValueError:
        return text
    return number if abs(number) < 1e18 else text


def _learner(row: dict[str, str]) -> dict[str, Any]:
    fields: dict[str, Any] = {
        name: text for name in ("learner", "name") if (text := row.pop(name, ""))
    }
    if "groups" in row:
        fields["groups"] = cells.labels(row.pop("groups"), "groups")
    if features := {name: _feature(text) for name, text in row.items() if name and text}:
        fields["features"] = features
    return fields


def read_items(path: Path) -> list[ItemDescription]:
    """An item that is written once per skill gets all of them."""
    found: dict[str, ItemDescription] = {}
    for item in _read(path, "item", ItemDescription, _item):
        if earlier := found.get(item.item):
            merged = earlier.model_dump(exclude_unset=True) | item.model_dump(exclude_unset=True)
            if earlier.skills:
                merged["skills"] = list(dict.fromkeys(earlier.skills + (item.skills or [])))
            found[item.item] = ItemDescription.model_validate(merged)
        else:
            found[item.item] = item
    return list(found.values())


def read_learners(path: Path) -> list[LearnerDescription]:
    """Columns other than `learner`, `name` and `groups` are features."""
    return list(_read(path, "learner", LearnerDescription, _learner))
