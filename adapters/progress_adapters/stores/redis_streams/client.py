"""Commands for one Redis server or a cluster, with any redis-py. Whatever fails is a `StoreError`."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from hashlib import sha1
from importlib.resources import files
from inspect import signature
from typing import Any
from weakref import WeakValueDictionary

import redis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode, RedisCluster
from redis.retry import Retry

from progress_adapters.credentials import secrets_in
from progress_adapters.stores.address import Address
from progress_adapters.stores.errors import StoreError

# It applies to each piece of a reply, so a long reply may take any time, but to the whole of a request.
TIMEOUT_SECONDS = 5
_LONG_REQUEST_BYTES = 512 * 1024
# The shape of a reply depends on the protocol. Looking up the driver's version would slow every connection.
_OPTIONS = {
    name: value
    for name, value in {"protocol": 2, "driver_info": None, "max_connections": 2**31}.items()
    if name in signature(redis.Redis.__init__).parameters
}

# Redis answers, but is loading its data, running a long script or changing its primary.
_BUSY = (
    exceptions.BusyLoadingError,
    exceptions.ReadOnlyError,
    exceptions.ClusterError,
    exceptions.TryAgainError,
    exceptions.SlotNotCoveredError,
)
_BUSY_REPLY = re.compile(r"\b(BUSY|UNBLOCKED|NOREPLICAS|READONLY|MASTERDOWN|LOADING)\b")
_CLUSTER_REPLY = re.compile("MOVED|ASK|CROSSSLOT")  # which an older redis-py leaves as text
_AWAY = (redis.ConnectionError, redis.TimeoutError)

# A cluster's client learns its layout and commands when it is made, so a process's stores share one.
_cluster_clients: "WeakValueDictionary[tuple[int, str], Any]" = WeakValueDictionary()


class Client:
    """Connects on first use. Threads may share it."""

    def __init__(self, address: Address) -> None:
        self.is_cluster = address.kind == "cluster"
        self._address = address
        self._redis: Any = None

    def call(self, key: str, *command: Any) -> Any:
        """Send a command to the server that has the key."""
        with self.connected() as client:
            return client.execute_command(*command, **self._routing(client, key))

    def call_each(self, commands: Sequence[tuple[Any, ...]]) -> list[Any]:
        """In one exchange with each server. The second word of a command is its key."""
        with self.connected() as client:
            pipeline = client.pipeline(transaction=False)
            for command in commands:
                pipeline.execute_command(*command)
            return list(pipeline.execute())

    def hashes(self, keys: Sequence[str]) -> list[tuple[dict[bytes, bytes], float]]:
        """Each hash, and the time on its server from just before it was read."""
        commands = [("HGETALL", key) for key in keys]
        if not self.is_cluster:
            (seconds, microseconds), *found = self.call_each([("TIME",), *commands])
            return [(fields, seconds + microseconds / 1e6) for fields in found]
        asked_at, found = time.monotonic(), self.call_each(commands)
        with self.connected() as client:
            nodes, clocks = [client.get_node_from_key(key) for key in keys], {}
            for name, node in {node.name: node for node in nodes}.items():
                seconds, microseconds = client.time(target_nodes=node)
                clocks[name] = seconds + microseconds / 1e6 - (time.monotonic() - asked_at)
        return [(fields, clocks[node.name]) for fields, node in zip(found, nodes, strict=True)]

    def script(self, name: str, keys: Sequence[str], *arguments: str | bytes) -> Any:
        """redis-py's own way loads a script on every primary of a cluster, and so fails while any is down."""
        (source, digest), rest = _script(name), (len(keys), *keys, *arguments)
        with self.connected(is_patient=sum(map(len, arguments)) > _LONG_REQUEST_BYTES) as client:
            try:
                return client.evalsha(digest, *rest)
            except exceptions.NoScriptError:
                return client.eval(source, *rest)

    def close(self) -> None:
        if self._redis and not self.is_cluster:
            self._redis.connection_pool.disconnect()
        self._redis = None

    @contextmanager
    def connected(self, *, is_patient: bool = False) -> Iterator[Any]:
        try:
            if is_patient:
                with self._connect(max(TIMEOUT_SECONDS, self._address.wait)) as patient:
                    yield patient
            else:
                client = self._redis = self._redis or self._usual_client()
                yield client
        except (redis.RedisError, exceptions.RedisClusterException) as error:
            if isinstance(error, redis.ReadOnlyError):
                self._redis = None  # a new connection may lead to the new primary
            raise _store_error(error, self._address) from None  # its own text may hold a password

    def _routing(self, client: Any, key: str) -> dict[str, Any]:
        return {"target_nodes": client.get_node_from_key(key)} if self.is_cluster else {}

    def _usual_client(self) -> Any:
        if not self.is_cluster:
            return self._connect(TIMEOUT_SECONDS)
        key = os.getpid(), repr(self._address.seeds) + self._address.location
        return _cluster_clients.get(key) or _cluster_clients.setdefault(key, self._connect(TIMEOUT_SECONDS))

    def _connect(self, timeout: float) -> Any:
        location = self._address.location
        options: dict[str, Any] = {
            "socket_timeout": timeout,
            "socket_connect_timeout": TIMEOUT_SECONDS,
            **_OPTIONS,
        }
        if not self.is_cluster:
            return redis.Redis.from_url(location, **options)
        return RedisCluster.from_url(
            location,
            startup_nodes=[ClusterNode(*seed) for seed in self._address.seeds[1:]],  # type: ignore[no-untyped-call]
            dynamic_startup_nodes=False,  # the URL's names outlast a change of the nodes' addresses
            require_full_coverage=False,
            retry=Retry(NoBackoff(), 0),  # the store's callers decide how long to try
            **options,
        )


@cache
def _script(name: str) -> tuple[bytes, str]:
    source = files(__package__).joinpath(f"{name}.lua").read_bytes()
    return source, digest_of(source)


def digest_of(text: bytes) -> str:
    return sha1(text, usedforsecurity=False).hexdigest()


def _store_error(error: BaseException, address: Address) -> StoreError:
    while isinstance(error, exceptions.RedisClusterException) and (
        cause := error.__cause__ or error.__context__
    ):
        error = cause  # the cluster's client calls any refusal "cluster mode is not enabled"
    said = secrets_in(address.location).masked(str(error).rstrip("."))
    if isinstance(error, _BUSY) or (isinstance(error, redis.ResponseError) and _BUSY_REPLY.search(said)):
        return StoreError(f"{address.name} is not ready: {said}.", may_pass=True, was_reached=True)
    if isinstance(error, _AWAY) and not isinstance(error, redis.AuthenticationError):
        return StoreError(f"{address.name} cannot be reached: {said}.", may_pass=True)
    if isinstance(error, exceptions.AskError | exceptions.ClusterCrossSlotError) or _CLUSTER_REPLY.match(
        said
    ):
        return StoreError(f"{address.name} is a node of a cluster. Give a redis+cluster:// URL.")
    if re.search("cluster (mode is not enabled|support disabled)", said, re.IGNORECASE):
        return StoreError(f"{address.name} is not a cluster. Give a redis:// URL.")
    if isinstance(error, exceptions.NoPermissionError) or "can't run this command" in said:
        return StoreError(f"{address.name} refused: {said}. docs/stores.md lists the rights that are needed.")
    is_changing = isinstance(error, exceptions.RedisClusterException)  # it has no node for a key, as yet
    return StoreError(f"{address.name} refused: {said}.", may_pass=is_changing)
