"""`goldcall serve`: cache hits a second over HTTP, and its memory as the cache grows tenfold."""

import asyncio
import json
import random
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

import aiohttp
import psutil
from _rig import Rig, Rows

_FILES = (2_000, 20_000)
_REPLIES = 10  # in each file, of about 1 kB
_BUSY_FILES = 200
_REQUESTS = 20_000
_CONNECTIONS = 32


def measure(rig: Rig) -> Rows:
    for files in _FILES:
        folder = rig.folder / f"cache-{files}"
        size = _fill(folder, files)
        process = rig.start(
            [sys.executable, "-m", "goldcall", "serve", "--cache", folder, "--port", 0], subprocess.PIPE
        )
        try:
            url, server = process.stdout.readline().decode().strip(), psutil.Process(process.pid)
            cache, idle = f"{files * _REPLIES:,} replies, {size / 1e6:.0f} MB", server.memory_info().rss
            for name, among in ((f"{_BUSY_FILES} files", _BUSY_FILES), ("all files", files)):
                rates, cpus = zip(*(_round(url, server, among) for _ in range(rig.rounds)), strict=True)
                yield f"{cache}: hits in {name}", f"{median(rates):,.0f} a second, {median(cpus):.2f} ms of CPU each"
            yield f"{cache}: memory", f"{idle / 1e6:.0f} MB at the start, {server.memory_info().rss / 1e6:.0f} MB after"
        finally:
            process.terminate()
            process.communicate()


def _fill(folder: Path, files: int) -> int:
    size = 0
    for file in range(files):
        path = folder / "Data" / f"tool{file // 5}_for_Data" / f"api{file}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        replies = {str({"page": page}): _reply(file, page) for page in range(_REPLIES)}
        size += path.write_text(json.dumps(replies, indent=4))
    return size


def _reply(file: int, page: int) -> dict[str, object]:
    return {"error": "", "response": [{"id": f"{file}-{page}-{row}", "text": "word " * 26} for row in range(5)]}


def _round(url: str, server: psutil.Process, files: int) -> tuple[float, float]:
    """Hits a second, and the server's milliseconds of CPU for each. Every one of the files is asked for."""
    chance = random.Random(0)
    calls = [(number % files, chance.randrange(_REPLIES)) for number in range(_REQUESTS)]
    chance.shuffle(calls)
    began, cpu = time.perf_counter(), sum(server.cpu_times()[:2])
    asyncio.run(_ask_all(url, calls))
    return _REQUESTS / (time.perf_counter() - began), 1000 * (sum(server.cpu_times()[:2]) - cpu) / _REQUESTS


async def _ask_all(url: str, calls: Sequence[tuple[int, int]]) -> None:
    async def ask(waiting: Iterator[tuple[int, int]]) -> None:
        for file, page in waiting:
            names = {"category": "Data", "tool_name": f"tool{file // 5}", "api_name": f"api{file}"}
            body = names | {"tool_input": json.dumps({"page": page}), "strip": "", "toolbench_key": ""}
            async with session.post(f"{url}/virtual", json=body) as response:
                assert await response.json() == _reply(file, page), "a reply is not the cached one"

    async with aiohttp.ClientSession() as session:
        waiting = iter(calls)
        await asyncio.gather(*(ask(waiting) for _ in range(_CONNECTIONS)))
