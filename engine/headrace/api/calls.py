"""What happens before any route runs: the caller is identified, and only then is the body read."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Collection, Coroutine
from contextlib import suppress
from typing import Any, NoReturn

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.routing import APIRoute
from starlette.requests import ClientDisconnect

from headrace import limits
from headrace.api.access import Access, Caller, OpenAccess, Permission
from headrace.api.load import overloaded
from headrace.api.numbers import read_number
from headrace.errors import Forbidden, InvalidInput, LimitExceeded
from headrace.intake import body_was_dropped
from headrace.interpreter.state import Instance
from headrace.runtime.runtime import Runtime
from headrace.store.queries import Queries
from headrace.variables import checked_name

TENANT_HEADER = "X-Tenant-Id"
ALL_TENANTS = "*"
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
                "of this object, in the namespace that it belongs to."
            )

    async def require_in(self, tenant: str | None, verb: str, resource: str) -> None:
        """For an object of this tenant, which the header need not name, but must not contradict."""
        await self.require_on_object(Permission(verb, resource, tenant))
        if self.tenant not in (None, ALL_TENANTS, tenant):
            raise Forbidden(f'This is not in the namespace "{self.tenant}", which {TENANT_HEADER} names.')

    async def instance(self, instance_id: str, verb: str, resource: str) -> Instance:
        instance = await self.runtime.instance(instance_id)
        await self.require_in(instance.tenant, verb, resource)
        return instance

    async def tenants(self, resource: str, *filters: Collection[str] | None) -> set[str | None] | None:
        """The tenants that a list spans, once the caller may list each. None is all."""
        header = None if self.tenant in (None, ALL_TENANTS) else [self.tenant]
        named: list[set[str | None]] = [set(it) for it in (header, *filters) if it]
        if header or not await self.allows(Permission("list", resource, None)):
            for tenant in named[0] if named else [None]:
                await self.require(Permission("list", resource, tenant))
        return named[0].intersection(*named) if named else None

    async def own_tenant(self, verb: str, resource: str, given: str | None = None) -> str | None:
        """The one tenant that a new object belongs to."""
        if given and self.tenant and given != self.tenant:
            raise InvalidInput(f'tenant: "{given}" differs from {TENANT_HEADER}, which is "{self.tenant}".')
        tenant = given or self.tenant
        await self.require(Permission(verb, resource, None if tenant == ALL_TENANTS else tenant))
        if tenant == ALL_TENANTS:
            raise InvalidInput(f'{TENANT_HEADER}: name one namespace here, not "{ALL_TENANTS}".')
        return tenant

    @property
    def groups(self) -> tuple[str, ...] | None:
        """None where nobody is authenticated, so that candidateGroups shuts nobody out."""
        return None if isinstance(self._access, OpenAccess) else self.caller.groups

    @property
    def queries(self) -> Queries:
        return Queries(self.runtime.store.database)

    async def identify(self) -> None:
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        self.caller = await self._access.authenticate(token.strip() if scheme.lower() == "bearer" else None)

    async def admit(self, hold: Callable[[int], None]) -> None:
        self.runtime, self._access = self.app.state.runtime, self.app.state.access
        await self.identify()
        tenant = self.headers.get(TENANT_HEADER)
        self.tenant = checked_name(tenant, TENANT_HEADER) if tenant else None
        # Request.body() and .json() return these from now on.
        self._body = await self._read(hold)
        if self._body:
            self._json = self._parse(self._body)

    async def _read(self, hold: Callable[[int], None]) -> bytes:
        body, chunks = bytearray(), self.stream()
        if int(self.headers.get("content-length", 0)) > limits.REQUEST_BYTES:
            # Reading would invite the body of a caller who has asked first.
            await _refuse_as_too_large(None if "expect" in self.headers else chunks)
        try:
            async for chunk in chunks:
                hold(len(chunk))
                body += chunk
                if len(body) > limits.REQUEST_BYTES:
                    await _refuse_as_too_large(chunks)
        except ClientDisconnect:
            raise InvalidInput("The connection closed before the body had arrived.") from None
        finally:
            await chunks.aclose()  # Or it would keep its last piece until the collector came by.
        if body_was_dropped(self.scope):
            raise overloaded()
        return bytes(body)

    def _parse(self, body: bytes) -> Any:
        # Any web page can send the other types to loopback without asking first.
        if self.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise HTTPException(415, 'Send the body as JSON, with "Content-Type: application/json".')
        try:
            return json.loads(body, parse_float=read_number)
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
        kind = "poll" if self.path.endswith("/jobs/fetch") else "command"

        async def admit_and_handle(request: Request) -> Response:
            call = Call(request.scope, request.receive)
            with call.app.state.load.request(kind) as hold:
                await call.admit(hold)
                return await handle(call)

        return admit_and_handle


def routes(tag: str) -> APIRouter:
    """A group of routes, none of which can be reached without authentication."""
    return APIRouter(route_class=_Route, tags=[tag])
