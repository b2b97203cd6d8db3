import pytest

from tests.chart.kit import Helm
from tests.support import private_cluster


@pytest.fixture(scope="session")
def helm():
    return Helm(4)


@pytest.fixture(scope="session", params=[3, 4], ids="helm{}".format)
def each_helm(request):
    return Helm(request.param)


@pytest.fixture(scope="module")
def bare_cluster():
    """A cluster whose CRDs Helm can own. The namespace ops enforces the `restricted` level."""
    with private_cluster(crds=False) as cluster:
        for name in "ops", "billing", "reports", "2024", "other":
            cluster.kubectl("create", "namespace", name)
        cluster.kubectl("label", "namespace", "ops", "pod-security.kubernetes.io/enforce=restricted")
        yield cluster
