"""Probes for load balancers and orchestrators."""

from fastapi import APIRouter, Request

from app.api import problems, schemas
from app.api.access import hub

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def check_alive() -> schemas.Health:
    """The process is running."""
    return schemas.Health(status="ok")


@router.get("/readyz", responses={503: problems.DOCUMENTED[503]})
async def check_ready(request: Request) -> schemas.Health:
    """The database answers."""
    await hub(request).sql(lambda connection: connection.exec_driver_sql("SELECT 1").all())
    return schemas.Health(status="ok")
