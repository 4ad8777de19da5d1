"""A real Redis Cluster of three primaries, on loopback."""

from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.redis_streams.processes import RedisServer
from tests.support import free_port, wait_until

SLOTS = [(0, 5460), (5461, 10922), (10923, 16383)]


class Node(RedisServer):
    def __init__(self, folder, node_timeout_ms):
        folder.mkdir()
        self.bus_port = free_port()
        super().__init__(
            folder,
            *("--cluster-enabled", "yes", "--cluster-port", self.bus_port, "--appendonly", "yes"),
            *("--cluster-node-timeout", node_timeout_ms, "--repl-diskless-sync-delay", 0),
        )

    def cluster(self, *arguments):
        return self.client.execute_command("CLUSTER", *arguments)

    def knows(self, count):
        nodes = self.cluster("NODES")
        return nodes.count(b"\n") == count and b"handshake" not in nodes


class Cluster:
    def __init__(self, primaries, replicas):
        self.primaries, self.replicas = primaries, replicas
        self.url = "redis+cluster://" + ",".join(f"127.0.0.1:{node.port}" for node in primaries)


@contextmanager
def redis_cluster(folder, *, replicated=False):
    with ExitStack() as stack:
        count, timeout_ms = (6, 1500) if replicated else (3, 15_000)
        nodes = [stack.enter_context(Node(Path(folder, f"node-{n}"), timeout_ms)) for n in range(count)]
        primaries, replicas = nodes[:3], nodes[3:]
        for epoch, (node, slots) in enumerate(zip(primaries, SLOTS, strict=True), 1):
            node.cluster("SET-CONFIG-EPOCH", epoch)
            node.cluster("ADDSLOTSRANGE", *slots)
        for number, node in enumerate(nodes):
            for other in nodes[:number]:
                node.cluster("MEET", "127.0.0.1", other.port, other.bus_port)
        wait_until(lambda: all(node.knows(count) for node in nodes))
        for replica, primary in zip(replicas, primaries, strict=False):
            replica.cluster("REPLICATE", primary.cluster("MYID"))
        wait_until(lambda: all(b"cluster_state:ok" in node.cluster("INFO") for node in nodes))
        wait_until(lambda: all(node.cluster("NODES").count(b"slave") == len(replicas) for node in nodes))
        wait_until(lambda: all(node.client.info().get("master_link_status") == "up" for node in replicas))
        yield Cluster(primaries, replicas)
