"""One Ray cluster of two nodes on this machine. Each node has its own cache, as on a real one."""

import os
import secrets
import signal
import tempfile
from importlib.util import find_spec

import pytest

from kbground.kg.paths import cache_dir
from kbground.kg.workers import Workers, connect

NODE = {"num_cpus": 1, "object_store_memory": 150 << 20, "node_ip_address": "127.0.0.1"}
ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On any system, this keeps Ray on the loopback address.
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_worker_niceness": "0",  # Or workers starve on a busy machine.
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}
# A lost node is noticed in seconds.
HEALTH = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 1000,
    "health_check_failure_threshold": 3,
}


@pytest.fixture(scope="module")
def node_caches(tmp_path_factory):
    return [tmp_path_factory.mktemp("node") for _ in range(2)]


@pytest.fixture(scope="module")
def share_exports(node_caches):
    """Spare the nodes the slow export of the models that this process has used."""
    models = cache_dir() / "models"

    def share():
        for cache in node_caches:
            (cache / "models").mkdir(exist_ok=True)
            for export in [*models.glob("*.onnx"), *models.glob("*.json")]:
                if not (link := cache / "models" / export.name).exists():
                    link.symlink_to(export)

    return share


@pytest.fixture(scope="module")
def cluster(node_caches):
    if not find_spec("ray"):
        pytest.skip("needs the cluster extra")
    # Not under pytest's folder: a socket's path must be short.
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as sockets,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in (ENVIRONMENT | {"RAY_TMPDIR": sockets}).items():
            patch.setenv(name, value)
        from ray._private.node import Node
        from ray.cluster_utils import Cluster

        # Even with statistics off, this server queries cloud metadata addresses and sends a report.
        patch.setattr(Node, "start_api_server", lambda *_, **__: None)
        nodes = Cluster()
        try:
            head = {"include_dashboard": False, "no_monitor": True, "_system_config": HEALTH}
            for cache, options in zip(node_caches, (head, {}), strict=True):
                with pytest.MonkeyPatch.context() as node:
                    node.setenv("KBGROUND_CACHE", str(cache))
                    nodes.add_node(**NODE, **options)
            assert nodes.address.startswith("127.0.0.1:")
            yield nodes
        finally:
            nodes.shutdown()


@pytest.fixture(scope="module")
def workers(cluster):
    with connect(cluster.address) as connected:
        yield connected


@pytest.fixture
def dying_workers(workers, tmp_path):
    """The cluster's workers, the first of which to finish a batch is killed before it can answer."""
    death = tmp_path / "death"

    class Dying(Workers):
        choose_device = workers.choose_device

        def map(self, task, batches, device=None):
            def fatal(batch):
                result = task(batch)
                try:
                    death.touch(exist_ok=False)
                except FileExistsError:
                    return result
                return os.kill(os.getpid(), signal.SIGKILL)

            return workers.map(fatal, batches, device)

    yield Dying()
    assert death.exists()
