"""Databases and key-value stores."""

from __future__ import annotations

from dllint.interpreter.values import Args, Obj, Value
from dllint.libraries import describe, registry
from dllint.libraries.describe import each
from dllint.simulation.knowledge import ForkHazard
from dllint.simulation.world import World

describe.reader("an open key-value store", "plyvel.DB rocksdict.Rdict")
describe.client("a DuckDB connection", "duckdb.connect duckdb.sql duckdb.query", parts="cursor execute sql query")
_POSTGRES = describe.client(
    "a PostgreSQL connection", "psycopg.connect psycopg.Connection.connect psycopg2.connect", parts="cursor execute"
)
describe.fork_unsafe(
    _POSTGRES,
    ForkHazard(
        "forked workers share the connection that the parent opened, so they get each other's replies",
        "connect in each worker, when `os.getpid()` changes",
        starts_when_made=True,
        needs_several=True,
    ),
    "cursor execute",
)
describe.client("a MySQL connection", "pymysql.connect pymysql.Connection", parts="cursor")
describe.client("an SQLAlchemy engine", "sqlalchemy.create_engine", parts="connect begin raw_connection")
describe.client("an SQLAlchemy session", "sqlalchemy.orm.Session sqlalchemy.orm.sessionmaker", parts="__call__")
describe.client("a MongoDB client", "pymongo.MongoClient", parts="__getitem__ get_database get_collection")
_REDIS = describe.client(
    "a Redis client", each("redis", "Redis StrictRedis from_url Redis.from_url StrictRedis.from_url ConnectionPool")
)


@registry.method(_REDIS, "lpop rpop blpop brpop spop zpopmin xreadgroup")
def take_from_queue(world: World, server: Obj, name: str, args: Args) -> Value:
    """The server gives each item to one worker."""
    if world.work is not None:
        world.emit("foreign", args.site, server, "queue")
    return ()
