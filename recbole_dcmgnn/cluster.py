"""Ray, started so that a local run contacts nothing but loopback.

Left to itself, Ray asks a public address for its route and cloud metadata services for its host.
Import `ray` only inside one of the blocks below, because it reads its switches on import.
"""

import logging
import os
import secrets
import site
import socket
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.host import environment

A = TypeVar("A")
B = TypeVar("B")

LOOPBACK = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",  # a cluster of several nodes would report that it opted out
}
PRIVATE = "local"
"""The address that asks for a private Ray, whatever `RAY_ADDRESS` says."""
_NO_UPLOAD = {"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}  # under `uv run`, of the working directory
_LONGEST_TMPDIR = 32  # Ray adds some 70 bytes for its sockets, whose paths may have 103
_NO_TPU = {"TPU": 0}  # looking for one would query a metadata service
_ON_A_NODE = (
    "Run the command on a node of the cluster, perhaps through `ray job submit`, with "
    "--ray_address=auto or the head's HOST:PORT."
)
_TOKEN = secrets.token_hex(32)  # Ray keeps the first token that a process sees


def is_private(address: str | None) -> bool:
    """Whether `ray_session` would start a Ray, rather than use one that is there."""
    return not _connected() and _cluster(address) is None


@contextmanager
def ray_session(address: str | None = None) -> Iterator[None]:
    """Start a private Ray on loopback, or join the cluster at `address`, and leave it afterwards.

    Without an address, the cluster of `RAY_ADDRESS` is joined, as in a Ray job. If this process is
    connected already, that connection is used and stays open.
    """
    if _connected():
        yield
        return
    address = _cluster(address)
    with _joining(address) if address else _private_environment():
        import ray

        where: dict[str, Any] = {"address": address}
        if not address:
            where = {"address": "local", "include_dashboard": False, "resources": _NO_TPU}
        try:
            try:
                ray.init(**where, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, ray.exceptions.AuthenticationError) as error:
                raise InputError(f"Cannot join Ray at {where['address']}: {error}") from None
            yield
        finally:
            ray.shutdown()


@contextmanager
def loopback_cluster(*cpus: int) -> Iterator[Any]:
    """A `ray.cluster_utils.Cluster` on this machine, with a node for each number of CPUs.

    The first node is the head. Pass the cluster's `address` to `ray_session`.
    """
    with _private_environment():
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        try:
            for count in cpus:
                add_node(cluster, count)
            yield cluster
        finally:
            cluster.shutdown()


def add_node(cluster: Any, cpus: int) -> Any:
    """Add a node to a `loopback_cluster`. `cluster.remove_node` stops it."""
    return cluster.add_node(num_cpus=cpus, include_dashboard=False, resources=dict(_NO_TPU))


def task_resources(threads: int, *, use_gpu: bool) -> dict[str, float]:
    """What one run asks of the cluster: never more CPUs than a node has, and a GPU if any."""
    import ray

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    gpu = use_gpu and any(node.get("GPU") for node in nodes)
    most = max(node.get("CPU", 0) for node in nodes if node.get("GPU") or not gpu)
    return {"CPU": min(threads, most or threads), "GPU": int(gpu)}


def n_cpus() -> int:
    """Those of the cluster of this session."""
    import ray

    return max(1, int(ray.cluster_resources().get("CPU", 1)))


def as_tasks(
    function: Callable[[A], B], jobs: Iterable[A], *, use_gpu: bool = False
) -> Iterator[B]:
    """`function` of each job, in order, as tasks of this session. Ray repeats a lost node's."""
    import ray

    needs = task_resources(1, use_gpu=use_gpu)
    task = ray.remote(num_cpus=needs["CPU"], num_gpus=needs["GPU"])(_call)
    # All travels as bytes, because arrays read straight from Ray's store could not be written to.
    dumps, loads = ray.cloudpickle.dumps, ray.cloudpickle.loads
    packed, n_ahead = ray.put(dumps(function)), 2 * n_cpus()
    running: deque[Any] = deque()
    try:
        for job in jobs:
            running.append(task.remote(packed, dumps(job)))
            if len(running) > n_ahead:
                yield loads(ray.get(running.popleft()))
        while running:
            yield loads(ray.get(running.popleft()))
    except ray.exceptions.RayError as error:
        if isinstance(cause := getattr(error, "cause", None), InputError | OSError | MemoryError):
            raise cause from None
        raise InputError(
            "A task failed on the cluster, whose nodes must all have this release installed: "
            f"{str(error).strip().splitlines()[-1]}"
        ) from error
    finally:
        for left in running:
            ray.cancel(left)


def check_shared(folder: Path) -> None:
    """Refuse a folder that some node of this session does not see."""
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    look = ray.remote(num_cpus=0)(lambda: os.access(folder, os.R_OK | os.W_OK | os.X_OK))
    nodes = [node for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU")]
    places = (NodeAffinitySchedulingStrategy(node["NodeID"], soft=True) for node in nodes)
    found = ray.get([look.options(scheduling_strategy=place).remote() for place in places])
    for node, can_write in zip(nodes, found, strict=True):
        if not can_write:
            raise InputError(
                f"The node {node['NodeManagerAddress']} cannot write in {folder.parent}. Name a "
                "folder in --scratch that all nodes have under the same path, as the same user."
            )


def _call(function: bytes, job: bytes) -> bytes:
    from ray import cloudpickle

    return cloudpickle.dumps(cloudpickle.loads(function)(cloudpickle.loads(job)))


def _connected() -> bool:
    ray = sys.modules.get("ray")
    if not (ray and ray.is_initialized()):
        return False
    if ray.util.client.ray.is_connected():
        raise InputError(f"This program is connected through Ray Client. {_ON_A_NODE}")
    return True


def _cluster(address: str | None) -> str | None:
    """The cluster to join. A URL in `RAY_ADDRESS` is there for Ray's own commands, not for us."""
    if not address and "://" not in os.environ.get("RAY_ADDRESS", ""):
        address = os.environ.get("RAY_ADDRESS")
    if address == "auto":  # as Ray reads it
        address = os.environ.get("RAY_ADDRESS") or address
    return address if address and address != PRIVATE else None


def _short_tmpdir() -> str | None:
    """Where a private Ray's folder goes: in the usual place, if Ray's sockets fit there."""
    if sys.platform == "win32":  # it has ports in place of sockets
        return None
    if len(os.fsencode(os.environ.get("RAY_TMPDIR", ""))) > _LONGEST_TMPDIR:
        raise InputError(
            f"RAY_TMPDIR is too long for Ray's sockets. Keep it to {_LONGEST_TMPDIR} bytes."
        )
    return None if len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_TMPDIR - 10 else "/tmp"


@contextmanager
def _private_environment() -> Iterator[None]:
    """Ray's own switches, and a home folder whose bootstrap file spares the metadata query."""
    constants = sys.modules.get("ray._private.ray_constants")
    if constants and constants.ENABLE_RAY_CLUSTER:
        raise InputError(
            "Ray was imported for use across machines, so it cannot start on loopback alone. Set "
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 before importing it, or call ray.init yourself."
        )
    with tempfile.TemporaryDirectory("", "r", _short_tmpdir(), ignore_cleanup_errors=True) as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        variables = {
            **LOOPBACK,
            **_NO_UPLOAD,
            **dict.fromkeys(["HOME", "USERPROFILE"], home),
            "RAY_TMPDIR": os.environ.get("RAY_TMPDIR") or home,
            "RAY_ADDRESS": "",
            "RAY_AUTH_TOKEN": _TOKEN,
            "PYTHONUSERBASE": site.getuserbase(),
            "PYTHONPATH": os.pathsep.join(str(Path(entry).resolve()) for entry in sys.path),
        }
        with environment(variables):
            yield


@contextmanager
def _joining(address: str) -> Iterator[None]:
    """Refuse at once an address that Ray would try for minutes. Loopback stays on loopback."""
    if "://" in address:
        raise InputError(f"ray_address is {address!r}, and a URL will not do. {_ON_A_NODE}")
    host, _, port = address.rpartition(":")
    if address != "auto":
        if not (host and port.isdecimal() and int(port) < 1 << 16):
            raise InputError(f"ray_address is {address!r}. Write HOST:PORT, or auto.")
        try:
            socket.create_connection((host.strip("[]"), int(port)), timeout=10).close()
        except OSError as error:
            raise InputError(f"No Ray cluster answers at {address}: {error}.") from None
    local = host in ("localhost", "[::1]") or host.startswith("127.")
    with environment(_NO_UPLOAD | (LOOPBACK if local else {})):
        yield
