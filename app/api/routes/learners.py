"""Learners, their answers and their trajectories."""

from functools import partial
from typing import Annotated

import sqlalchemy as sa
from fastapi import Query, Request, Response

from app import clock
from app.api import schemas
from app.api.access import guarded_router, hub
from app.api.replies import reply
from app.errors import InvalidError
from app.records import Instant, Label
from app.store import log, names
from app.tracking import describing, views
from app.tracking.state import CourseState

router = guarded_router("learners")


class LearnerFilter(schemas.Paging):
    group: Label | None = None


@router.put("/learners", response_model=schemas.Described)
async def describe_learners(
    request: Request, course: Label, body: schemas.LearnerDescriptions
) -> Response:
    change = partial(describing.describe_learners, descriptions=body.learners)
    await hub(request).write(course, change, create=True)
    return reply({"described": len(body.learners)})


@router.get("/learners", response_model=schemas.LearnerPage)
async def list_learners(
    request: Request, course: Label, query: Annotated[LearnerFilter, Query()]
) -> Response:
    def view(connection: sa.Connection, state: CourseState) -> views.View:
        if query.group is None:
            numbers = list(state.learners.numbers.values())
        else:
            members = names.members(connection, state.id, query.group)
            numbers = [number for number in members if number <= state.learners.last]
        entries = views.learners(connection, state, query.of(numbers))
        return query.page("learners", entries, len(numbers))

    return reply(await hub(request).query(course, view))


@router.get("/learners/{learner:id}", response_model=schemas.LearnerDetail)
async def read_learner(request: Request, course: Label, learner: Label) -> Response:
    """Abilities as of the learner's last answer."""

    def view(connection: sa.Connection, state: CourseState) -> views.View:
        return views.learner(connection, state, state.learners.require(learner))

    return reply(await hub(request).query(course, view))


@router.get("/learners/{learner:id}/responses", response_model=schemas.ResponsePage)
async def list_responses(
    request: Request, course: Label, learner: Label, paging: Annotated[schemas.Paging, Query()]
) -> Response:
    """The learner's answers in the order received, each with its first prediction."""

    def view(connection: sa.Connection, state: CourseState) -> views.View:
        number, head = state.learners.require(learner), state.position.head
        rows = log.page_of_learner(connection, state.id, number, head, paging.offset, paging.limit)
        total = int(state.model.learners.rows["responses"][number])
        return paging.page("responses", views.answers(state, rows), total)

    return reply(await hub(request).query(course, view))


@router.get("/trajectories/{learner:id}", response_model=schemas.Trajectory)
async def read_trajectory(
    request: Request,
    course: Label,
    learner: Label,
    skill: Annotated[Label | None, Query()] = None,
    since: Annotated[Instant | None, Query()] = None,
    until: Annotated[Instant | None, Query()] = None,
    max_points: Annotated[int | None, Query(ge=1)] = None,
) -> Response:
    """Ability after each answer, in time order. `since` and `until` leave out undated answers."""
    start, end = (None if edge is None else clock.from_datetime(edge) for edge in (since, until))
    if start is not None and end is not None and start > end:
        raise InvalidError("since: it is later than `until`")

    def view(connection: sa.Connection, state: CourseState) -> views.View:
        number = state.learners.require(learner)
        return views.points(connection, state, number, skill, (start, end), max_points)

    return reply(await hub(request).query(course, view))
