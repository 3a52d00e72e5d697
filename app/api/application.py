"""Assembling the API."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from app.api import problems
from app.api.access import Keyring
from app.api.gateway import Gateway
from app.api.routes import courses, health, items, learners, responses, training
from app.settings import Settings
from app.tracking.hub import Hub
from app.tracking.warmup import compile_kernels


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        for path, operations in schema["paths"].items():
            for operation in operations.values():
                operation["security"] = [{"key": []}] if path.startswith("/v1/") else []
        return schema


def create_app(hub: Hub, settings: Settings) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        compile_kernels()
        yield
        await hub.close()

    app = _Api(
        title="thetatrack",
        summary="Live ability estimates and predictions from learners' answers.",
        version=version("thetatrack"),
        lifespan=lifespan,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # paths hold learners' ids
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.hub, app.state.keyring = hub, Keyring(hub, settings)
    problems.install(app)
    for module in (responses, courses, learners, items, training, health):
        app.include_router(module.router)
    app.add_middleware(Gateway)
    return app
