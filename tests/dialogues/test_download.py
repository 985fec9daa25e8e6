import errno
import hashlib
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from socketserver import BaseRequestHandler, ThreadingTCPServer
from types import SimpleNamespace

import msgspec
import pytest

from goldcall.dialogues import UserError, download
from goldcall.dialogues.download import DownloadSource, Manifest, PinnedFile, download_dataset, missing_files
from goldcall.suites.api_bank.dataset import ApiBankFiles
from support import shared
from support.file_server import manifest_of, serving

FILES = {"LICENSE": b"free", "talks/a b#1.jsonl": b"a" * 900, "talks/c.jsonl": b"c" * 200_000}
TOTAL = sum(map(len, FILES.values()))


def source(url, paths):
    return DownloadSource(
        url, tuple(PinnedFile(path, len(FILES[path]), hashlib.sha256(FILES[path]).hexdigest()) for path in paths)
    )


def folder_contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture(autouse=True)
def no_retry_delays(monkeypatch):
    monkeypatch.setattr(download, "_RETRY_DELAYS", (0, 0, 0))


@pytest.fixture
def server():
    with serving(FILES) as server:
        yield server


@pytest.fixture
def manifest(server):
    return Manifest(1, (source(server.url, FILES),))


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "data" / "toy"


def test_each_file_comes_from_its_own_source(server, folder):
    first, *rest = FILES
    server.files = {f"old/{first}": FILES[first]} | {f"new/{path}": FILES[path] for path in rest}
    manifest = Manifest(1, (source(f"{server.url}/old", [first]), source(f"{server.url}/new", rest)))
    assert missing_files(manifest, folder) == list(FILES)
    assert download_dataset("toy", manifest, folder) == folder
    assert folder_contents(folder) == FILES
    assert missing_files(manifest, folder) == []


def test_a_mirror_replaces_the_sources(server, manifest, folder):
    with serving(FILES) as mirror:
        download_dataset("toy", manifest, folder, mirror=f"{mirror.url}/")
    assert (folder_contents(folder), server.asked) == (FILES, [])


def test_only_damaged_files_are_fetched_again(server, manifest, folder):
    download_dataset("toy", manifest, folder)
    (folder / "LICENSE").write_bytes(b"paid")
    (folder / "talks/c.jsonl").write_bytes(b"c")
    assert missing_files(manifest, folder) == ["talks/c.jsonl"]
    server.asked.clear()
    download_dataset("toy", manifest, folder)
    assert (folder_contents(folder), sorted(server.asked)) == (FILES, ["LICENSE", "talks/c.jsonl"])


def test_transient_errors_are_retried_and_bytes_are_counted_once(server, manifest, folder):
    server.faults["talks/c.jsonl"] = [503, "cut", 429]
    reports = []
    download_dataset("toy", manifest, folder, lambda *report: reports.append(report))
    assert folder_contents(folder) == FILES
    assert (reports[0], reports[-1]) == (("Downloading toy", 0, TOTAL), ("Downloading toy", TOTAL, TOTAL))
    assert max(done for _, done, _ in reports) == TOTAL


@pytest.mark.parametrize(
    ("body", "faults", "words", "tries"),
    [
        (None, [], "404 Not Found for LICENSE", 1),
        (b"paid", [], "LICENSE whose checksum", 1),
        (b"free" * 999, [], "LICENSE whose checksum", 1),
        (b"free", [503] * 9, "503", 4),
    ],
)
def test_a_failure_is_one_line_and_leaves_no_partial_data_set(server, manifest, folder, body, faults, words, tries):
    server.files["LICENSE"], server.faults["LICENSE"] = body, faults
    if body is None:
        del server.files["LICENSE"]
    with pytest.raises(UserError, match=words) as caught:
        download_dataset("toy", manifest, folder)
    assert "\n" not in str(caught.value)
    assert server.asked.count("LICENSE") == tries
    assert missing_files(manifest, folder) == list(FILES)


def test_retry_after_is_honoured(server, manifest, folder, monkeypatch):
    waits = []
    monkeypatch.setattr(download, "time", SimpleNamespace(sleep=waits.append, time=lambda: 0))
    server.faults["LICENSE"] = [(429, "7"), (503, "Thu, 01 Jan 1970 00:00:30 GMT"), (429, "soon")]
    download_dataset("toy", manifest, folder)
    assert (folder_contents(folder), waits) == (FILES, [7, 30, 0])


def test_a_long_retry_after_is_reported_at_once(server, manifest, folder):
    server.faults["LICENSE"] = [(429, "3600")]
    with pytest.raises(UserError, match="wait 60 minutes"):
        download_dataset("toy", manifest, folder)
    assert server.asked.count("LICENSE") == 1


@pytest.mark.parametrize(
    ("scheme", "words"), [("socks5", "Cannot download"), ("socks5h", "Cannot download"), ("socks4", "ALL_PROXY")]
)
@pytest.mark.parametrize("greeting", [b"", b"HTTP/1.1 400 Bad Request"])
def test_a_socks_proxy_that_fails_is_one_line(manifest, folder, monkeypatch, scheme, words, greeting):
    class Handler(BaseRequestHandler):
        def handle(self):
            self.request.recv(100)
            self.request.sendall(greeting)

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as proxy, ThreadPoolExecutor() as pool:
        pool.submit(proxy.serve_forever, 0.01)
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://ann:hunter2@127.0.0.1:{proxy.server_address[1]}")
        try:
            with pytest.raises(UserError, match=words) as caught:
                download_dataset("toy", manifest, folder)
        finally:
            proxy.shutdown()
    assert "hunter2" not in str(caught.value)


def test_no_network_is_reported_without_the_mirrors_password(server, manifest, folder):
    server.close()
    with pytest.raises(UserError, match="Check the network") as caught:
        download_dataset("toy", manifest, folder, mirror=server.url.replace("//", "//me:secret@"))
    assert "secret" not in str(caught.value)


def test_a_mirror_must_be_a_url(manifest, folder):
    with pytest.raises(UserError, match="starts with http"):
        download_dataset("toy", manifest, folder, mirror="some/folder")


def test_a_full_disk(manifest, folder, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", refuse)
    with pytest.raises(UserError, match="cannot save toy here: No space left"):
        download_dataset("toy", manifest, folder)


@pytest.mark.slow
def test_a_killed_download_resumes(server, manifest, folder):
    server.faults["talks/c.jsonl"] = ["stall"]
    script = (
        "import sys, pathlib, msgspec;"
        "from goldcall.dialogues.download import Manifest, download_dataset;"
        "download_dataset('toy', msgspec.json.decode(sys.argv[2], type=Manifest), pathlib.Path(sys.argv[1]))"
    )
    staged = {f".partial/{path}": FILES[path] for path in ("LICENSE", "talks/a b#1.jsonl")}
    with subprocess.Popen([sys.executable, "-c", script, folder, msgspec.json.encode(manifest).decode()]) as child:
        while child.poll() is None and not (server.stalled.is_set() and folder_contents(folder) == staged):
            server.closing.wait(0.01)
        child.kill()
    assert missing_files(manifest, folder) == list(FILES)
    server.asked.clear()
    download_dataset("toy", manifest, folder)
    assert (folder_contents(folder), server.asked) == (FILES, ["talks/c.jsonl"])


def test_two_fetches_at_once_download_once(server, manifest, folder):
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: download_dataset("toy", manifest, folder), range(2)))
    assert (folder_contents(folder), sorted(server.asked)) == (FILES, sorted(FILES))


def test_an_unknown_name(goldcall):
    ran = goldcall("data", "fetch", "apibank")
    assert ran.status == 2
    assert "Did you mean api-bank" in ran.err


def test_the_manifest_agrees_with_the_public_data():
    lines = shared("data/api-bank/SHA256SUMS").read_text(encoding="utf-8").splitlines()
    sums = {line[66:]: line[:64] for line in lines if not line[66:].startswith(("data/", "lv3-samples/", "SOURCES"))}
    assert {file.path: file.sha256 for file in manifest_of("api-bank").files} == sums
    assert missing_files(manifest_of("api-bank"), shared("data/api-bank")) == []


@pytest.mark.slow
def test_api_bank_can_be_read_once_fetched(folder):
    with serving(folder_contents(shared("data/api-bank"))) as mirror:
        data = ApiBankFiles(download_dataset("api-bank", manifest_of("api-bank"), folder, mirror=mirror.url))
    assert [len(data.dialogues(level)) for level in (1, 2, 3)] == [214, 50, 50]
    assert all(data.prompts(level) for level in (1, 2, 3))
    assert data.table("Account")
