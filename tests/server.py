"""A local HTTP server that behaves like Dataverse, and misbehaves on request."""

import re
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Fault:
    status: int | None = None
    retry_after: int | None = None
    ignores_range: bool = False
    shift: int = 0  # answers with another range than was asked for
    at_most: int | None = None  # answers with a shorter range, and says so
    breaks_after: int | None = None  # bytes of the body
    stalls: bool = False  # holds the connection open, where it would drop it
    corrupts: bool = False
    page: bytes | None = None  # serves this in the file's place


class Handler(BaseHTTPRequestHandler):
    """Any path redirects to a signed address, which serves one byte range a request."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        server = self.server
        if not self.path.startswith("/signed/"):
            server.paths.append(self.path)
            if server.refusal:
                return self.answer(server.refusal, {})
            server.uses.append(0)
            return self.answer(303, {"Location": f"/signed/{len(server.uses) - 1}"})
        signature = int(self.path.removeprefix("/signed/"))
        server.uses[signature] += 1
        if server.uses[signature] > server.uses_of_a_signature:
            return self.answer(403, {})
        fault = server.faults.pop(0) if server.faults else server.always
        if fault.status:
            return self.answer(fault.status, {"Retry-After": fault.retry_after or 0})
        if fault.page:
            return self.answer(200, {}, fault.page)
        return self.send_file(fault)

    def send_file(self, fault):
        size = self.server.file.stat().st_size
        first, last = map(int, re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers["Range"]).groups())
        self.server.starts.append(first)
        first += fault.shift
        last = min(last, size - 1, first + (fault.at_most or size) - 1)
        if fault.ignores_range:
            first, last = 0, size - 1
        with self.server.file.open("rb") as file:
            file.seek(first)
            body = file.read(last + 1 - first)
        headers = {} if fault.ignores_range else {"Content-Range": f"bytes {first}-{last}/{size}"}
        self.answer(206 if headers else 200, headers, body[::-1] if fault.corrupts else body, fault)

    def answer(self, status, headers, body=b"", fault=Fault()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        sent = body[: fault.breaks_after]
        self.server.bytes_sent += len(sent)  # first, since a client may act on the headers alone
        self.end_headers()
        self.wfile.write(sent)
        if len(sent) < len(body):
            if fault.stalls:
                self.server.closing.wait()
            self.close_connection = True


@contextmanager
def serve(file):
    """`faults` apply to one request each, in turn. After them, `always` does."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.file, server.url = file, f"http://127.0.0.1:{server.server_port}"
        server.faults, server.always, server.refusal = [], Fault(), None
        server.paths, server.starts, server.uses, server.bytes_sent = [], [], [], 0
        server.uses_of_a_signature, server.closing = float("inf"), threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
