"""Small servers on the loopback interface, for the clients that the tests make. Each answers with what it was asked."""

import contextlib
import http.server
import os
import socketserver
import struct
import threading
import time

LOOPBACK = "127.0.0.1"
# Long enough for two workers' requests to overlap.
DELAY = 0.02


class Web(http.server.BaseHTTPRequestHandler):
    """The body of `/bucket/7` is `7`, which also serves as an object store. That of `/port` is the client's port."""

    protocol_version = "HTTP/1.1"

    def do_HEAD(self):
        body = self.path.rpartition("/")[2].replace("port", str(self.client_address[1])).encode()
        time.sleep(DELAY)
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


class Postgres(socketserver.StreamRequestHandler):
    """Enough of PostgreSQL's protocol for a connection and a simple query. `select 7` gives the text `7`."""

    def send(self, kind, body=b""):
        self.wfile.write(kind + struct.pack("!i", len(body) + 4) + body)

    def body(self):
        return self.rfile.read(struct.unpack("!i", self.rfile.read(4))[0] - 4)

    def handle(self):
        self.body()
        self.send(b"R", bytes(4))
        for setting in (b"client_encoding\0UTF8", b"DateStyle\0ISO", b"server_version\x0015.0"):
            self.send(b"S", setting + b"\0")
        self.send(b"Z", b"I")
        while self.rfile.read(1) == b"Q":
            verb, *words = self.body().rstrip(b"\0").split()
            if verb.lower() == b"select":
                time.sleep(DELAY)
                self.send(b"T", b"\0\1value\0" + struct.pack("!ihihih", 0, 0, 25, -1, -1, 0))
                self.send(b"D", struct.pack("!hi", 1, len(words[-1])) + words[-1])
            self.send(b"C", verb.upper() + b" 1\0")
            self.send(b"Z", b"I")


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def handle_error(self, *_):
        """Clients that share a connection garble it, which is what some tests are there to see."""


@contextlib.contextmanager
def serving():
    """Gives the environment in which clients find these servers, and look for no others."""
    with Server((LOOPBACK, 0), Web) as web, Server((LOOPBACK, 0), Postgres) as postgres:
        for server in (web, postgres):
            threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://{LOOPBACK}:{web.server_address[1]}"
        kept = {name: os.environ[name] for name in ("PATH", "LANG", "TMPDIR") if name in os.environ}
        yield kept | {
            "WEB": url,
            "AWS_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": "none",
            "AWS_SECRET_ACCESS_KEY": "none",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "STORAGE_EMULATOR_HOST": url,
            "NO_GCE_CHECK": "true",
            "PGHOST": LOOPBACK,
            "PGPORT": str(postgres.server_address[1]),
            "PGSSLMODE": "disable",
            "PGGSSENCMODE": "disable",
            "HF_HUB_OFFLINE": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }
        web.shutdown()
        postgres.shutdown()
