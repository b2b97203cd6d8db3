"""Delivers messages, and keeps those that come before their catcher.

A kept message and a new catcher are each stored as `unmatched`, and stay so until someone has looked for
the other after that commit. Whichever came second is therefore sure to find the first, crashes included.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta

from headrace.errors import InvalidInput, LimitExceeded, NotFound
from headrace.ids import digest, new_id
from headrace.interpreter.draft import Draft
from headrace.interpreter.nodes import messages
from headrace.interpreter.state import Instance, Variables
from headrace.runtime.clock import Clock
from headrace.runtime.lanes import Entry, Lanes, Outrun
from headrace.store.protocol import Store
from headrace.store.records import MESSAGES, RECEIPTS, TASKS, Address, Change, Claim, Message
from headrace.variables import checked_name

log = logging.getLogger(__name__)

LONGEST_TTL = timedelta(days=3650)
LOOK_SECONDS = 1  # for catchers that other programs have opened


class Mailroom:
    def __init__(
        self, store: Store, lanes: Lanes, clock: Clock, set_off: Callable[[str, Entry], Awaitable[Instance]]
    ) -> None:
        self._store = store
        self._mailbox = store.mailbox
        self._lanes = lanes
        self._clock = clock
        self._set_off = set_off
        self._news = asyncio.Event()

    async def send(
        self,
        key: str,
        tenant: str | None,
        variables: Variables,
        *,
        actor: str | None = None,
        transient: Variables | None = None,
        ttl: timedelta | None = None,
        message_id: str | None = None,
    ) -> Instance | None:
        """The instance that has the message, now or from an earlier sending of its id. None if it is kept."""
        now, address = self._clock.now(), Address(tenant, checked_name(key, "The correlation key"))
        if ttl is not None and not timedelta(0) < ttl <= LONGEST_TTL:
            raise InvalidInput(f"The ttl must be more than zero, and at most {LONGEST_TTL.days} days.")
        own_id = (
            new_id(now) if message_id is None else digest(tenant, checked_name(message_id, "The messageId"))
        )
        message = Message(
            own_id, address, variables, actor, now + (ttl or timedelta(0)), message_id is not None
        )
        await self._empty(address)  # Those that were kept come first.
        with suppress(Outrun):
            if receiver := await self._deliver(message, transient, kept=False):
                if message.identified:  # A repetition may have been kept meanwhile.
                    await self._mailbox.drop(message.id)
                return receiver
        if earlier := await self._drop_if_delivered(message):
            return await self._store.instance(earlier)
        if ttl is None:
            raise NotFound(
                f'Nothing waits for the key "{key}". To keep the message until then, give it a ttl.'
            )
        await self._mailbox.keep(message, now)
        self._news.set()
        if earlier := await self._drop_if_delivered(message):  # A repetition may have got through meanwhile.
            return await self._store.instance(earlier)
        return None

    async def _drop_if_delivered(self, message: Message) -> str | None:
        """Returns the instance that has it."""
        receiver = await self._mailbox.receiver(message.id) if message.identified else None
        if receiver:
            await self._mailbox.drop(message.id)
        return receiver

    async def _deliver(self, message: Message, transient: Variables | None, *, kept: bool) -> Instance | None:
        def command(draft: Draft) -> None:
            if kept and draft.now >= message.expires_at:
                raise Outrun([message.id])
            messages.deliver(draft, key=message.address.key, variables=message.variables, actor=message.actor)

        while catchers := await self._store.listeners(*message.address):
            for catcher in catchers:
                entry = self._lanes.entry(command, transient)
                receipt = Claim(RECEIPTS, message.id, {"_id": message.id, "processInstanceId": catcher})
                entry.claims = [receipt] * message.identified + [Claim(MESSAGES, message.id, None)] * kept
                with suppress(NotFound):
                    if kept:  # Nobody waits for the handlers that follow.
                        return (await self._lanes.submit(catcher, entry)).instance
                    return await self._set_off(catcher, entry)
        return None

    def observe(self, draft: Draft, change: Change) -> None:
        if any(
            row.collection == TASKS and row.document and "unmatched" in row.document for row in change.rows
        ):
            self._news.set()

    async def match_or_wait(self) -> None:
        self._news.clear()
        if not await self.match():
            with suppress(TimeoutError):
                async with asyncio.timeout(LOOK_SECONDS):
                    await self._news.wait()

    async def match(self) -> bool:
        """Says whether anything was unmatched."""
        found = False
        for collection in MESSAGES, TASKS:
            if rows := await self._mailbox.unmatched(collection):
                await asyncio.gather(*map(self._empty, await self._mailbox.with_mail(set(rows.values()))))
                await self._mailbox.mark_matched(collection, rows)
                found = True
        return found

    async def _empty(self, address: Address) -> None:
        passed: list[str] = []
        while message := await self._mailbox.oldest(address, self._clock.now(), passed):
            try:
                if not await self._deliver(message, None, kept=True):
                    return
            except Outrun:
                passed.append(message.id)
                await self._drop_if_delivered(message)
            except LimitExceeded as error:
                passed.append(message.id)
                log.warning("A kept message does not fit the instance that waits for it. %s", error)
