"""Helpers for tests on the real stack."""

from tests.support.program import Program
from tests.support.servers import private_cluster, private_mongod
from tests.support.waiting import eventually, eventually_async

__all__ = ["Program", "eventually", "eventually_async", "private_cluster", "private_mongod"]
