"""Courses as a whole."""

from typing import Annotated

from fastapi import Query, Request, Response

from app.api import schemas
from app.api.access import allow, grant, guarded_router, hub
from app.api.replies import reply
from app.fields import Label
from app.store import courses
from app.store.keys import READ
from app.tracking import views

router = guarded_router("courses", "/v1/courses")


@router.get("", response_model=schemas.CoursePage, openapi_extra=allow(READ, narrow=True))
async def list_courses(request: Request, paging: Annotated[schemas.Paging, Query()]) -> Response:
    found = [
        each for each in await hub(request).sql(courses.listing) if grant(request).covers(each[0])
    ]
    entries = [{"course": name, "responses": count} for name, count in found[paging.span]]
    return reply(paging.page("courses", entries, len(found)))


@router.get(
    "/{course:id}", response_model=schemas.CourseSummary, openapi_extra=allow(READ, narrow=True)
)
async def read_course(request: Request, course: Label) -> Response:
    return reply({"course": course, **await hub(request).read(course, views.summary)})
