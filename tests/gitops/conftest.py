import pytest

from tests.cluster.conftest import shared_programs, tenant  # noqa: F401
from tests.gitops.kit import HealthChecks


@pytest.fixture
def health(tenant):  # noqa: F811
    return HealthChecks(tenant)
