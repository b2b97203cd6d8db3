"""Assembles the HTTP API."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from headrace.api import history, jobs
from headrace.api.access import Access
from headrace.api.errors import ERROR_RESPONSES, handle_errors
from headrace.runtime.runtime import Runtime


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
        return schema


def create_app(runtime: Runtime, access: Access, *, base_path: str, history_enabled: bool) -> FastAPI:
    app = _App(
        title="Headrace",
        version=version("headrace"),
        openapi_url=f"{base_path}/openapi.json",
        docs_url=None,  # Both viewers load their scripts from a third party.
        redoc_url=None,
        redirect_slashes=False,
        responses=ERROR_RESPONSES,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.runtime, app.state.access = runtime, access
    handle_errors(app)
    app.include_router(jobs.router, prefix=base_path)
    if history_enabled:
        app.include_router(history.router, prefix=base_path)
    return app
