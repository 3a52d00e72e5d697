"""What readers are shown of items."""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from app.tracking.catalogue import catalogue
from app.tracking.directory import ordered
from app.tracking.state import CourseState
from app.tracking.views import View, as_estimates
from models import estimates
from models.log import Array


def items(connection: sa.Connection, state: CourseState, numbers: Sequence[int]) -> list[View]:
    known, size = catalogue(connection, state), state.items.last + 1
    difficulties = as_estimates(estimates.difficulties(state.model, numbers))
    measures = {name: known.column(name, size) for name in ("discrimination", "reliability")}
    return [
        {
            "item": state.items.labels[number],
            **known.describe(number),
            "skills": state.skills.label_all(state.model.skills_of(number)),
            "responses": int(state.model.items.rows["responses"][number]),
            "difficulty": difficulty,
            **{
                name: None if np.isnan(v[number]) else float(v[number])
                for name, v in measures.items()
            },
            "flags": known.flags.get(number, []),
        }
        for number, difficulty in zip(numbers, difficulties, strict=True)
    ]


def chosen_items(
    connection: sa.Connection,
    state: CourseState,
    search: str | None,
    flagged: bool,
    by: str | None,
    descending: bool,
) -> Array:
    known, size = catalogue(connection, state), state.items.last + 1

    def words_of(number: int) -> str:
        details = (v for v in known.details.get(number, {}).values() if isinstance(v, str))
        return "\n".join([*state.skills.label_all(state.model.skills_of(number)), *details])

    numbers = np.array(sorted(known.flags), np.int64) if flagged else np.arange(1, size)
    if search:
        numbers = known.directory.search(numbers, search, words_of)
    if by is None:
        return numbers
    if by == "item":
        return known.directory.sort(numbers, descending)
    values = {
        "difficulty": estimates.difficulties(state.model, np.arange(size))["mean"],
        "responses": state.model.items.used["responses"],
        "discrimination": known.column("discrimination", size),
    }[by]
    return ordered(numbers, values[numbers], descending)


def item(connection: sa.Connection, state: CourseState, number: int) -> View:
    arrays, embedding, similar = catalogue(connection, state).analysis.arrays, None, []
    if arrays:
        vectors, by_skill = arrays["item_vectors"], arrays["skill_vectors"]
        if number < len(vectors) and not np.isnan(vectors[number, 0]):
            embedding = vectors[number].tolist()
            similar = arrays["neighbours"][number].tolist()
        else:  # it came after the last run; row 0 is the mean of all items
            skills = [skill for skill in state.model.skills_of(number) if skill < len(by_skill)]
            embedding = by_skill[skills or [0]].mean(0).tolist()
    own, *others = items(connection, state, [number, *filter(None, similar)])
    fifths = arrays["curves"][number].tolist() if number < len(arrays.get("curves", ())) else []
    curve = [
        {
            "fifth": fifth,
            "learners": int(count),
            "observed": right / count,
            "predicted": expected / count,
        }
        for fifth, (count, right, expected) in enumerate(fifths, 1)
        if count
    ]
    return own | {"embedding": embedding, "similar": others, "curve": curve}
