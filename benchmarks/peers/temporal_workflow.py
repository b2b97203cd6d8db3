"""A module of its own, since Temporal's sandbox imports it again for every workflow."""

from datetime import timedelta

from temporalio import activity, workflow


@activity.defn
async def add(n: int) -> int:
    return n + 1


@workflow.defn
class Three:
    @workflow.run
    async def run(self, n: int) -> int:
        for _ in range(3):
            n = await workflow.execute_activity(add, n, start_to_close_timeout=timedelta(seconds=30))
        return n
