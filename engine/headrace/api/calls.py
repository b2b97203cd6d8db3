"""What happens before any route runs: the caller is identified, and only then is the body read."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import suppress
from typing import Any, NoReturn

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect

from headrace import limits
from headrace.api.access import Access, Caller, Permission
from headrace.errors import Forbidden, InvalidInput, LimitExceeded
from headrace.runtime.runtime import Runtime
from headrace.variables import checked_name

TENANT_HEADER = "X-Tenant-Id"
_DISCARD_SECONDS = 1


class Call(Request):
    """A request from a known caller. A route takes it as a parameter, which costs less than a dependency."""

    runtime: Runtime
    caller: Caller
    tenant: str | None  # as the header claims it, so never a ground for access to an existing object
    _access: Access

    async def allows(self, permission: Permission) -> bool:
        return await self._access.allows(self.caller, permission)

    async def require(self, permission: Permission) -> None:
        """For a tenant and a name that the caller gave."""
        if not await self.allows(permission):
            verb, resource, tenant, name = permission
            named = f' named "{name}"' if name else ""
            where = f'in the namespace "{tenant}"' if tenant else "cluster-wide"
            hint = "" if self.tenant else f" To work in one namespace, name it in {TENANT_HEADER}."
            raise Forbidden(f'"{self.caller.name}" may not {verb} {resource}{named} {where}.{hint}')

    async def require_on_object(self, permission: Permission) -> None:
        """For a tenant and a name read from a stored object, which a refusal must not give away."""
        if not await self.allows(permission):
            raise Forbidden(
                f'"{self.caller.name}" may not {permission.verb} {permission.resource} '
                "of this instance, in the namespace that it belongs to."
            )

    async def admit(self) -> None:
        self.runtime, self._access = self.app.state.runtime, self.app.state.access
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        self.caller = await self._access.authenticate(token.strip() if scheme.lower() == "bearer" else None)
        tenant = self.headers.get(TENANT_HEADER)
        self.tenant = checked_name(tenant, TENANT_HEADER) if tenant else None
        # Request.body() and .json() return these from now on.
        self._body = await self._read()
        if self._body:
            self._json = self._parse(self._body)

    async def _read(self) -> bytes:
        body, chunks = bytearray(), self.stream()
        if int(self.headers.get("content-length", 0)) > limits.REQUEST_BYTES:
            # Reading would invite the body of a caller who has asked first.
            await _refuse_as_too_large(None if "expect" in self.headers else chunks)
        try:
            async for chunk in chunks:
                body += chunk
                if len(body) > limits.REQUEST_BYTES:
                    await _refuse_as_too_large(chunks)
        except ClientDisconnect:
            raise InvalidInput("The connection closed before the body had arrived.") from None
        return bytes(body)

    def _parse(self, body: bytes) -> Any:
        # Any web page can send the other types to loopback without asking first.
        if self.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise HTTPException(415, 'Send the body as JSON, with "Content-Type: application/json".')
        try:
            return json.loads(body)
        except RecursionError:
            raise LimitExceeded(f"The body is nested more than {limits.NESTING_DEPTH} deep.") from None
        except ValueError as error:
            raise InvalidInput(f"The body is not valid JSON: {error}.") from None


async def _refuse_as_too_large(rest: AsyncIterator[bytes] | None) -> NoReturn:
    # Closing a connection with unread data resets it, and the caller would never see the refusal.
    if rest is not None:
        with suppress(TimeoutError, ClientDisconnect):
            async with asyncio.timeout(_DISCARD_SECONDS):
                async for _ in rest:
                    pass
    raise HTTPException(413, f"A request may hold at most {limits.REQUEST_BYTES // limits.MIB} MiB.")


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def admit_and_handle(request: Request) -> Response:
            call = Call(request.scope, request.receive)
            await call.admit()
            return await handle(call)

        return admit_and_handle


def routes(tag: str) -> APIRouter:
    """A group of routes, none of which can be reached without authentication."""
    return APIRouter(route_class=_Route, tags=[tag])
