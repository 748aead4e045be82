"""Tests of downloading and caching the Iliad, against a loopback HTTP server."""

import contextlib
import hashlib
import socket
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import pytest
from support.commands import run_subprocess, wait_until
from support.corpora import require_corpus
from support.files import write_file

from iliad_cls import UserError
from iliad_cls.data.corpus import download, iliad

CONTENTS = {
    name: f"\ufeffFirst by {name}\n\n  \nSecond by {name}\r\n".encode()
    for name in iliad.FILE_CHECKSUMS
}
CHECKSUMS = {name: (len(data), hashlib.sha256(data).hexdigest()) for name, data in CONTENTS.items()}


class TranslationHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.rpartition("/")[2].removesuffix(".txt")
        self.server.requests.append(name)
        failure_mode = self.server.failure_mode if name == "derby" else None
        data = CONTENTS[name]
        if failure_mode == "silent":
            self.server.released.wait(30)
            return
        busy = failure_mode == "busy" and self.server.requests.count(name) < 3
        is_unavailable = busy or failure_mode == "503"
        status = 503 if is_unavailable else 200
        self.send_response(404 if failure_mode == "404" else status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(
            {"truncated": data[:9], "stall": data[:9], "corrupt": data[::-1]}.get(
                failure_mode, data
            )
        )
        if failure_mode == "stall":
            self.server.released.wait(30)

    def log_message(self, *arguments):
        pass


def shorten_read_timeout(failure_mode):
    """Shorten it only if the server will hang: under load, a normal response can exceed it too."""
    if failure_mode in ("stall", "silent"):
        return mock.patch.object(download, "_READ_TIMEOUT_SECONDS", 0.3)
    return contextlib.nullcontext()


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv(iliad.DATA_DIRECTORY_VARIABLE, raising=False)
    monkeypatch.setattr(iliad, "FILE_CHECKSUMS", CHECKSUMS)
    monkeypatch.setattr(download, "_BACKOFF_FACTOR", 0)
    return tmp_path / "cache"


@pytest.fixture
def server(cache):
    with ThreadingHTTPServer(("127.0.0.1", 0), TranslationHandler) as server:
        server.failure_mode = None
        server.requests = []
        server.released = threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


def test_read_iliad_downloads_once_and_labels_by_file(server):
    first = iliad.read_iliad(server.url)
    second = iliad.read_iliad(server.url)
    assert first.examples == second.examples
    assert first.examples[2:4] == [
        ("First by cowper", "cowper", "cowper.txt", 1),
        ("Second by cowper", "cowper", "cowper.txt", 4),
    ]
    assert sorted(server.requests) == ["butler", "cowper", "derby"]


@pytest.mark.parametrize("failure_mode", ["404", "truncated", "corrupt", "stall", "silent"])
def test_failed_download_raises_user_error_and_is_not_cached(server, cache, failure_mode):
    server.failure_mode = failure_mode
    with (
        shorten_read_timeout(failure_mode),
        pytest.raises(UserError, match=f"{server.url}.*ILIAD_CLS_DATA.*data=demo"),
    ):
        iliad.read_iliad(server.url)
    assert [path for path in cache.rglob("*") if path.is_file() and path.suffix != ".lock"] == []
    server.failure_mode = None
    assert len(iliad.read_iliad(server.url).examples) == 6


def test_refused_connection_raises_user_error(cache):
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        with pytest.raises(
            UserError, match="connection for butler.txt failed.*ILIAD_CLS_DATA.*data=demo"
        ):
            iliad.read_iliad(f"http://127.0.0.1:{bound_socket.getsockname()[1]}/")


def test_dns_lookup_times_out(server, monkeypatch):
    monkeypatch.setattr(download, "_CONNECT_TIMEOUT_SECONDS", 1)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: server.released.wait(30))
    with pytest.raises(UserError, match="DNS lookup of 127.0.0.1 failed or timed out"):
        iliad.read_iliad(server.url)


def test_concurrent_processes_download_once(server):
    script = (
        f"from iliad_cls.data.corpus import iliad; iliad.FILE_CHECKSUMS = {CHECKSUMS!r}; "
        f"print(len(iliad.read_iliad({server.url!r}).examples))"
    )
    with ThreadPoolExecutor() as pool:
        results = list(
            pool.map(lambda _: run_subprocess("-c", script, program=[sys.executable]), "ab")
        )
    assert [result.stdout for result in results] == ["6\n", "6\n"]
    assert len(server.requests) == 3


def test_corrupt_cache_is_rebuilt(server, cache):
    expected = iliad.read_iliad(server.url).examples
    for pattern in ("*.tfrecord*", "dataset_info.json"):
        for path in (next(cache.rglob(glob)) for glob in (pattern, "*.gz")):
            path.write_bytes(path.read_bytes()[:40])
        assert iliad.read_iliad(server.url).examples == expected


def test_local_files_are_verified_without_download(server, tmp_path, monkeypatch):
    monkeypatch.setenv(iliad.DATA_DIRECTORY_VARIABLE, str(tmp_path))
    with pytest.raises(UserError, match="butler.txt is missing"):
        iliad.read_iliad(server.url)
    for name, data in CONTENTS.items():
        write_file(tmp_path / f"{name}.txt", data)
    assert len(iliad.read_iliad(server.url).examples) == 6
    write_file(tmp_path / "derby.txt", "other")
    with pytest.raises(UserError, match="derby.txt does not have the published checksum"):
        iliad.read_iliad(server.url)
    assert server.requests == []


def test_real_corpus_has_expected_line_count():
    require_corpus("iliad")
    assert len(iliad.read_iliad("http://127.0.0.1/").examples) == 49_608


def test_status_503_is_retried(server):
    server.failure_mode = "busy"
    assert len(iliad.read_iliad(server.url).examples) == 6
    assert server.requests.count("derby") == 3


def test_download_accepts_proxy_without_scheme(server, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", f"127.0.0.1:{server.server_port}")
    assert len(iliad.read_iliad("http://127.0.0.1:9/").examples) == 6


def test_url_accepts_local_directory_and_file_uri(cache, tmp_path):
    with pytest.raises(UserError, match="butler.txt is missing. Point data.url"):
        iliad.read_iliad(str(tmp_path))
    for name, data in CONTENTS.items():
        write_file(tmp_path / f"{name}.txt", data)
    for url in (str(tmp_path), tmp_path.as_uri()):
        assert len(iliad.read_iliad(url).examples) == 6


@pytest.mark.parametrize(("failure_mode", "request_count"), [("503", 4), ("404", 1), ("silent", 1)])
def test_retries_are_bounded_and_only_for_transient_errors(server, failure_mode, request_count):
    server.failure_mode = failure_mode
    with (
        shorten_read_timeout(failure_mode),
        pytest.raises(download.DownloadError, match="derby.txt"),
    ):
        download.download_file(f"{server.url}derby.txt", max_bytes=100)
    wait_until(lambda: server.requests)  # The client may time out before the handler starts.
    assert len(server.requests) == request_count
