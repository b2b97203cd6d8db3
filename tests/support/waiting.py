"""Polling for a condition.

A condition holds when it returns something true, which is then returned. With `equals`, it holds when
it returns that value. A failed `assert` inside it means "not yet".
"""

import asyncio
import inspect
import time

_TRUTHY = object()


def eventually(condition, *, equals=_TRUTHY, timeout=30, interval=0.05):
    deadline = time.monotonic() + timeout
    while True:
        try:
            value = condition()
        except AssertionError as error:
            value = error
        if inspect.iscoroutine(value):
            value.close()
            raise TypeError("This condition is asynchronous: use `await eventually_async(...)`.")
        if _settled(value, equals, deadline, timeout):
            return value
        time.sleep(interval)


async def eventually_async(condition, *, equals=_TRUTHY, timeout=30, interval=0.05):
    deadline = time.monotonic() + timeout
    while True:
        try:
            value = condition()
            if inspect.isawaitable(value):
                value = await value
        except AssertionError as error:
            value = error
        if _settled(value, equals, deadline, timeout):
            return value
        await asyncio.sleep(interval)


def _settled(value, equals, deadline, timeout):
    failed = isinstance(value, AssertionError)
    if not failed and (value if equals is _TRUTHY else value == equals):
        return True
    if time.monotonic() > deadline:
        wanted = "a true value" if equals is _TRUTHY else repr(equals)
        message = f"Waited {timeout} s for {wanted}; the last was {value!r}"
        raise AssertionError(message) from (value if failed else None)
    return False
