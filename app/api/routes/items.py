"""Items and skills."""

from functools import partial
from typing import Annotated, Literal

import sqlalchemy as sa
from fastapi import Query, Request, Response

from app.api import schemas
from app.api.access import allow, guarded_router, hub, may_create
from app.api.replies import reply
from app.fields import Label
from app.store.keys import READ, WRITE
from app.tracking import describing, item_views, views
from app.tracking.state import CourseState

router = guarded_router("items")


class ItemFilter(schemas.Paging):
    search: Label | None = None
    flagged: bool = False
    sort: Literal["item", "difficulty", "discrimination", "responses"] | None = None
    descending: bool = False


@router.put("/items", response_model=schemas.Described, openapi_extra=allow(WRITE))
async def describe_items(
    request: Request, course: Label, body: schemas.ItemDescriptions
) -> Response:
    change = partial(describing.describe_items, descriptions=body.items)
    await hub(request).write(course, change, may_create(request))
    return reply({"described": len(body.items)})


@router.get("/items", response_model=schemas.ItemPage, openapi_extra=allow(READ, narrow=True))
async def list_items(
    request: Request, course: Label, query: Annotated[ItemFilter, Query()]
) -> Response:
    def view(connection: sa.Connection, state: CourseState) -> views.View:
        choice = query.search, query.flagged, query.sort, query.descending
        numbers = item_views.chosen_items(connection, state, *choice)
        shown = item_views.items(connection, state, numbers[query.span].tolist())
        return query.page("items", shown, len(numbers))

    return reply(await hub(request).query(course, view))


@router.get(
    "/items/{item:id}", response_model=schemas.ItemDetail, openapi_extra=allow(READ, narrow=True)
)
async def read_item(request: Request, course: Label, item: Label) -> Response:
    def view(connection: sa.Connection, state: CourseState) -> views.View:
        return item_views.item(connection, state, state.items.require(item))

    return reply(await hub(request).query(course, view))


@router.get("/skills", response_model=schemas.SkillPage, openapi_extra=allow(READ, narrow=True))
async def list_skills(
    request: Request, course: Label, paging: Annotated[schemas.Paging, Query()]
) -> Response:
    def view(state: CourseState) -> views.View:
        numbers = range(1, state.skills.last + 1)[paging.span]
        return paging.page("skills", views.skills(state, numbers), len(state.skills))

    return reply(await hub(request).read(course, view))
