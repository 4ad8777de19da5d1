"""What an error of redis-py means for the store."""

import re

import redis
from redis import exceptions

from progress_adapters.credentials import redact, secrets_in
from progress_adapters.stores.address import Address
from progress_adapters.stores.errors import StoreError

FAILURES = (redis.RedisError, exceptions.RedisClusterException)

# Redis answers, but is loading its data, running a long script or changing its primary.
_BUSY = (
    exceptions.BusyLoadingError,
    exceptions.ReadOnlyError,
    exceptions.ClusterError,
    exceptions.TryAgainError,
    exceptions.SlotNotCoveredError,
)
_BUSY_REPLY = re.compile(r"\b(BUSY|UNBLOCKED|NOREPLICAS|READONLY|MASTERDOWN|LOADING)\b")
_AWAY = (redis.ConnectionError, redis.TimeoutError)


def store_error(error: BaseException, address: Address) -> StoreError:
    while isinstance(error, exceptions.RedisClusterException) and (
        cause := error.__cause__ or error.__context__
    ):
        error = cause  # the cluster's client calls any refusal "cluster mode is not enabled"
    said = redact(str(error).rstrip("."), secrets_in(address.location))
    if isinstance(error, _BUSY) or (isinstance(error, redis.ResponseError) and _BUSY_REPLY.search(said)):
        return StoreError(f"{address.name} is not ready: {said}.", may_pass=True, was_reached=True)
    if isinstance(error, _AWAY) and not isinstance(error, redis.AuthenticationError):
        return StoreError(f"{address.name} cannot be reached: {said}.", may_pass=True)
    if isinstance(error, exceptions.AskError | exceptions.ClusterCrossSlotError):
        return StoreError(f"{address.name} is a node of a cluster. Give a redis+cluster:// URL.")
    if re.search("cluster (mode is not enabled|support disabled)", said, re.IGNORECASE):
        return StoreError(f"{address.name} is not a cluster. Give a redis:// URL.")
    is_changing = isinstance(error, exceptions.RedisClusterException)  # it has no node for a key, as yet
    return StoreError(f"{address.name} refused: {said}.", may_pass=is_changing)
