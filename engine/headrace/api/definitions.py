"""Deploying and reading definitions."""

import asyncio
import json
from typing import Annotated, Any

from fastapi import Body, Response

from headrace.api import replies
from headrace.api.access import Permission
from headrace.api.calls import ALL_TENANTS, Call, routes
from headrace.api.paging import LIST_SIZE, PageNumber, PageSize, list_response
from headrace.api.shapes import json_response
from headrace.definition.parse import parse_definition
from headrace.diagram import to_svg
from headrace.store.queries import Window
from headrace.store.records import Document, Version

router = routes("Definitions")

RESOURCE = "processdefinitions"
_SVG = "image/svg+xml"


class Deployed(replies.Definition):
    warnings: list[str]


def document_of(version: Version) -> Document:
    absent = dict.fromkeys(["name", "description", "sla", "extensionProperties"])
    return (
        absent
        | version.document
        | {"id": version.id, "tenantId": version.tenant, "checksum": version.checksum}
    )


async def readable_version(call: Call, definition_id: str) -> Version:
    version = await call.runtime.deployments.version(definition_id)
    if version.tenant is None:  # Every tenant falls back on it, so no header contradicts it.
        await call.require_on_object(Permission("get", RESOURCE, None))
    else:
        await call.require_in(version.tenant, "get", RESOURCE)
    return version


@router.post("/process-definitions", status_code=201, response_model=Deployed)
async def deploy_definition(
    call: Call, _: Annotated[dict[str, Any], Body(title="A .kikwi document")]
) -> Response:
    """Deploys a new version, unless the content is that of the latest."""
    tenant = await call.own_tenant("create", RESOURCE)
    # Read again for plain floats. Checking 2,000 nodes would hold up other requests.
    definition = await asyncio.to_thread(parse_definition, json.loads(await call.body()))
    version = await call.runtime.deployments.deploy(definition, tenant)
    return json_response(_definition(version) | {"warnings": list(map(str, definition.warnings))}, 201)


@router.get("/process-definitions", response_model=list[replies.Definition])
async def list_definitions(
    call: Call, key: str | None = None, page: PageNumber = 0, size: PageSize = LIST_SIZE
) -> Response:
    """Every version, highest first."""
    query = await call.queries.definitions(await call.tenants(RESOURCE), key)
    versions = await call.queries.versions(query, Window(page, size))
    return list_response([_definition(it) for it in versions], await call.queries.count(query))


@router.get("/process-definitions/one-by-key/{key:path}", response_model=replies.Definition)
async def get_latest_definition(call: Call, key: str) -> Response:
    """The version that a start would use."""
    tenant = None if call.tenant == ALL_TENANTS else call.tenant
    await call.require(Permission("get", RESOURCE, tenant))
    process = await call.runtime.deployments.latest(tenant, key)
    return json_response(_definition(await readable_version(call, process.id)))


@router.delete("/process-definitions/cache", status_code=204)
async def clear_definition_cache(call: Call) -> Response:
    """Makes this replica compile definitions again. Versions never change, so nothing needs it."""
    await call.require(Permission("create", RESOURCE, None))
    call.runtime.deployments.forget_compiled()
    return Response(status_code=204)


@router.get("/process-definitions/{id}", response_model=replies.Definition)
async def get_definition(call: Call, id: str) -> Response:
    """One version, as it was deployed."""
    return json_response(_definition(await readable_version(call, id)))


@router.get("/process-definitions/{id}/diagram", responses={200: {"content": {_SVG: {}}}})
async def draw_definition(call: Call, id: str) -> Response:
    """One version as SVG, in its own layout if it has one."""
    version = await readable_version(call, id)
    return Response(await asyncio.to_thread(to_svg, version.document), media_type=_SVG)


def _definition(version: Version) -> Document:
    return document_of(version) | {"version": version.version, "deployedAt": version.deployed_at}
