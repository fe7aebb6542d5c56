import gzip
import hashlib
import threading
import time
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from mvcpipe import InputError
from mvcpipe.data.download import download_file

CONTENT = bytes(range(256)) * 20
SHA256 = hashlib.sha256(CONTENT).hexdigest()


class QueuedResponseHandler(SimpleHTTPRequestHandler):
    """Sends the server's queued responses, each a (status, headers, body), and then serves files."""

    def do_GET(self):
        if not self.server.queued_responses:
            return super().do_GET()
        status, headers, body = self.server.queued_responses.pop(0)
        self.send_response(status)
        for header in (headers | {"Content-Length": len(body)}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def queued_responses():
    return []


@pytest.fixture
def delays(monkeypatch):
    recorded_delays = []
    monkeypatch.setattr(time, "sleep", recorded_delays.append)
    return recorded_delays


@pytest.fixture
def base_url(tmp_path, monkeypatch, queued_responses):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("MVCPIPE_MIRROR", raising=False)
    compressed = gzip.compress(CONTENT)
    contents = {"valid": compressed, "truncated": compressed[:100], "mismatched": gzip.compress(b"other")}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    with HTTPServer(("127.0.0.1", 0), partial(QueuedResponseHandler, directory=tmp_path)) as server:
        server.queued_responses = queued_responses
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_download_falls_back_to_next_url(base_url, tmp_path):
    urls = [base_url + name for name in ("missing", "truncated", "mismatched", "valid")]
    download_file("x.gz", urls, SHA256, tmp_path / "out.gz", None)
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()) == CONTENT


def test_download_copies_from_mirror_without_urls(base_url, tmp_path):
    (tmp_path / "valid").rename(tmp_path / "valid.gz")
    download_file("valid.gz", [], SHA256, tmp_path / "out.gz", tmp_path)
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()) == CONTENT


def test_download_checksums_raw_bytes_of_non_gzip_file(base_url, tmp_path):
    (tmp_path / "uncompressed").write_bytes(CONTENT)
    download_file("x.mat", [base_url + "valid", base_url + "uncompressed"], SHA256, tmp_path / "out", None)
    assert (tmp_path / "out").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("name", "cause"),
    [("missing", "404"), ("truncated", "truncated or"), ("mismatched", "checksum mismatch")],
)
def test_download_failure_reports_cause_and_leaves_no_file(base_url, tmp_path, name, cause):
    with pytest.raises(InputError, match=f"(?s)x.gz.*{base_url}{name}: {cause}.*MVCPIPE_MIRROR"):
        download_file("x.gz", [base_url + name], SHA256, tmp_path / "new" / "x.gz", None)
    assert not list((tmp_path / "new").iterdir())


def test_download_retries_after_requested_delay(base_url, tmp_path, queued_responses, delays):
    queued_responses += [(429, {"Retry-After": 7}, b""), (502, {}, b""), (503, {"Retry-After": 30}, b"")]
    download_file("x.gz", [base_url + "valid"], SHA256, tmp_path / "out.gz", None)
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()) == CONTENT
    assert delays == [7, 1, 30]


@pytest.mark.parametrize(("status", "expected_request_count"), [(500, 5), (403, 1)])
def test_download_limits_retries(
    base_url, tmp_path, queued_responses, delays, status, expected_request_count
):
    queued_responses += [(status, {}, b"")] * 10
    with pytest.raises(InputError, match=f"valid: {status}"):
        download_file("x.gz", [base_url + "valid"], SHA256, tmp_path / "out.gz", None)
    assert 10 - len(queued_responses) == expected_request_count


@pytest.mark.parametrize(("name", "compression_count"), [("x.gz", 1), ("x.gz", 2), ("x.mat", 1)])
def test_download_accepts_gzip_content_encoding(
    base_url, tmp_path, queued_responses, name, compression_count
):
    body = CONTENT
    for _ in range(compression_count):
        body = gzip.compress(body)
    queued_responses.append((200, {"Content-Encoding": "gzip"}, body))
    download_file(name, [base_url + name], SHA256, tmp_path / name, None)
    content = (tmp_path / name).read_bytes()
    assert (gzip.decompress(content) if name.endswith(".gz") else content) == CONTENT
