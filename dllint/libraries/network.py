"""Clients of HTTP servers, object stores and message queues."""

from __future__ import annotations

from dllint.libraries import describe, registry
from dllint.libraries.databases import take_from_queue
from dllint.libraries.describe import each
from dllint.simulation import contents
from dllint.simulation.knowledge import ForkHazard

_KEPT_ALIVE = ForkHazard(
    "the parent's request left a connection open, which forked workers share, so they get each other's replies",
    "make the client in each worker, when `os.getpid()` changes",
    needs_several=True,
)
_VERBS = "get head post put request"

_REQUESTS = describe.client("a requests session", "requests.Session requests.session", pickles=True)
describe.fork_unsafe(_REQUESTS, _KEPT_ALIVE, _VERBS, "close __exit__")
describe.fork_unsafe(describe.client("an HTTPX client", "httpx.Client"), _KEPT_ALIVE, f"{_VERBS} stream")
describe.client("an HTTPX client", "httpx.AsyncClient")
_POOL = describe.client(
    "a pool of HTTP connections",
    each("urllib3", "PoolManager HTTPConnectionPool HTTPSConnectionPool connection_from_url"),
)
describe.fork_unsafe(_POOL, _KEPT_ALIVE, "request urlopen", "clear")
describe.client("a gRPC channel", "grpc.insecure_channel grpc.secure_channel")
_ZERO_MQ = describe.client("a ZeroMQ context", "zmq.Context zmq.Context.instance", parts="socket")
registry.method(f"{_ZERO_MQ}-part", "recv recv_json recv_pyobj recv_string recv_multipart")(take_from_queue)
describe.client("a MinIO client", "minio.Minio")
describe.client(
    "a Google Cloud Storage client",
    each("google.cloud.storage", "Client Client.create_anonymous_client Client.from_service_account_json"),
    parts="bucket get_bucket blob get_blob",
)
_BOTO = describe.client("a boto3 client", "boto3.client boto3.resource", parts="Bucket Object Table meta client")
describe.fork_unsafe(_BOTO, _KEPT_ALIVE, "get_object head_object list_objects list_objects_v2 put_object get", "close")
registry.method(_BOTO, "receive_message")(take_from_queue)
_SESSION = describe.client("a boto3 session", "boto3.Session boto3.session.Session botocore.session.get_session")
registry.method(_SESSION, "client resource create_client")(
    lambda world, session, name, args: contents.open_handle(world, _BOTO, name, args, session)
)
