"""A loopback file server with scripted faults, to stand for a data mirror or a model hub."""

import hashlib
import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

from goldcall.dialogues import read_manifest
from goldcall.suites import benchmarks


class FileServer(ThreadingHTTPServer):
    """Serves `files` by path. Each GET of a path takes the next of its `faults`: a status, "cut" or "stall".

    A fault can also be a status and the value of its Retry-After header.
    """

    request_queue_size = 64

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = dict(files)
        self.headers = {}
        self.faults = {}
        self.asked = []
        self.starts = {}
        self.stalled = threading.Event()
        self.closing = threading.Event()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


@contextmanager
def serving(files=()):
    server = FileServer(files)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, unquote(urlsplit(self.path).path).lstrip("/")
        server.asked.append(path)
        fault = server.faults[path].pop(0) if self.command == "GET" and server.faults.get(path) else None
        if isinstance(fault, tuple):
            self.send_response(fault[0])
            self.send_header("Retry-After", fault[1])
            return self.end_headers()
        if path not in server.files or isinstance(fault, int):
            return self.send_error(fault or 404)
        whole = server.files[path]
        start = server.starts[path] = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
        body = whole[start:]
        self.send_response(206 if start else 200)
        if start:
            self.send_header("Content-Range", f"bytes {start}-{len(whole) - 1}/{len(whole)}")
        for name, value in {"Content-Length": len(body), **server.headers.get(path, {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            with suppress(OSError):
                self.wfile.write(body[: len(body) // 2] if fault else body)
        if fault == "stall":
            server.stalled.set()
            server.closing.wait()
        return None

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


def manifest_of(benchmark):
    return read_manifest(benchmarks()[benchmark].manifest)


def pin_files(monkeypatch, benchmark, files, url):
    """Make a benchmark's manifest list these files, by path, at this URL."""
    pins = [
        {"path": path, "size": len(data), "sha256": hashlib.sha256(data).hexdigest()} for path, data in files.items()
    ]
    text = json.dumps({"version": 1, "sources": [{"url": url, "files": pins}]}).encode()
    manifest, read_bytes = benchmarks()[benchmark].manifest, Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: text if path == manifest else read_bytes(path))
