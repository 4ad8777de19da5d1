"""Choose the store for a URL. A new kind is a `Store` and a case here."""

from progress_adapters.stores.address import Address, address_of
from progress_adapters.stores.base import Store


def open_store(where: str | Address) -> Store:
    """Does no I/O. Raises `ValueError` for a wrong URL, and `ModuleNotFoundError` for a missing extra."""
    address = address_of(where) if isinstance(where, str) else where
    match address.kind:
        case "sqlite":
            from progress_adapters.stores.sql.sqlite import SqliteStore

            return SqliteStore(address)
        case "postgres":
            from progress_adapters.stores.sql.postgres import PostgresStore

            return PostgresStore(address)
        case "redis" | "cluster":
            from progress_adapters.stores.redis_streams.store import RedisStore

            return RedisStore(address)
