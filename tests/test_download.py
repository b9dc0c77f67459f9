import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from orthosolver import OrthoSolverError
from orthosolver.prepared import read_description
from orthosolver.sources import benchmarks
from orthosolver.support.files import md5
from orthosolver.support.layout import DOWNLOADS, prepared_folder
from stages import download, preprocess
from tests.helpers import waves, write_groups

TARGET = DOWNLOADS / "2D_diff-react_NA_NA.h5"


class Dataverse(BaseHTTPRequestHandler):
    """Redirects a file's id to storage, as the real one may."""

    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path != "/storage":
            self.send_response(303)
            self.send_header("Location", "/storage")
            self.end_headers()
        elif self.server.body is None:
            self.send_error(404)
        else:
            self.send_response(200)
            self.send_header("Content-Length", self.server.length)
            self.end_headers()
            self.wfile.write(self.server.body)


@pytest.fixture
def params(project):
    return project({"datasets": ["reaction2d"], "data.source": "pdebench"})


@pytest.fixture
def server(params, monkeypatch):
    write_groups("published.h5", waves(grid=(4, 4), channels=2))
    published = replace(benchmarks.BENCHMARKS["reaction2d"], md5=md5(Path("published.h5")))
    with HTTPServer(("127.0.0.1", 0), Dataverse) as server:
        server.requests, server.body = [], Path("published.h5").read_bytes()
        server.length = len(server.body)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(benchmarks, "DATAVERSE", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setitem(benchmarks.BENCHMARKS, "reaction2d", published)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_published_file_is_fetched_once_and_prepared(params, server):
    for _ in range(2):
        download.main(params, "reaction2d")
    assert server.requests == ["/133017", "/storage"]
    assert TARGET.read_bytes() == server.body
    preprocess.main(params, "reaction2d")
    description = read_description(prepared_folder("reaction2d"))
    assert description.origin.startswith("PDEBench's published")
    assert description.periodic == (False, False)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda body: body[::-1], "has MD5 .* not the published"),
        (lambda body: body[:1000], "cut short"),
        (lambda _: None, "failed .*404"),
    ],
)
def test_a_bad_transfer_is_never_kept(params, server, damage, message):
    server.body = damage(server.body)
    with pytest.raises(OrthoSolverError, match=message):
        download.main(params, "reaction2d")
    assert list(DOWNLOADS.iterdir()) == []


def test_a_wrong_file_in_place_is_reported_and_left_alone(params, server):
    DOWNLOADS.mkdir(parents=True)
    TARGET.write_bytes(b"mine")
    with pytest.raises(OrthoSolverError, match="delete or move it"):
        download.main(params, "reaction2d")
    assert (TARGET.read_bytes(), server.requests) == (b"mine", [])
