"""What the parts share: the model server, the two sides' commands, and measuring a process."""

import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

HERE = Path(__file__).resolve().parent
SHARED = Path(os.environ.get("GOLDCALL_SHARED", HERE.parents[2] / "shared")).resolve()
API_BANK = ("--suite", "api-bank", "--data", str(SHARED / "data" / "api-bank"))
CONCURRENCY = 64
LITELLM = ("--transport", "litellm")
INSPECT = "inspect-ai==0.3.298"
# Right on some steps, so that equal scores mean something; and a call, so that parser, sandbox and rules all work.
REPLY = (
    "Thought: I need the user's token first.\nAction: GetUserToken\n"
    'Action Input: {"username": "JohnDoe", "password": "pass123"}'
)

Command = Sequence[str | Path | int]
Rows = Iterator[tuple[str, str]]


@dataclass(frozen=True)
class Measured:
    cpu: float
    """Seconds, user and system, of the process and the children that it waited for."""
    wall: float
    megabytes: float
    output: str

    @property
    def json(self) -> Any:
        return json.loads(self.output)


@dataclass(frozen=True)
class ModelServer:
    url: str

    def stats(self) -> Any:
        with urllib.request.urlopen(f"{self.url}/stats") as response:
            return json.load(response)


class Rig:
    def __init__(self, folder: Path, inspect: Path | None, rounds: int) -> None:
        if not (SHARED / "tools" / "model-server").exists():
            sys.exit(f"The benchmarks need the public data and tools in {SHARED}; GOLDCALL_SHARED names another place.")
        self.folder, self.rounds, self._inspect = folder, rounds, inspect
        secret = ("_API_KEY", "_API_BASE", "_BASE_URL", "PYTHONDONTWRITEBYTECODE")
        self.environment = {name: value for name, value in os.environ.items() if not name.endswith(secret)} | {
            "GOLDCALL_HOME": str(folder / "home"),
            "XDG_DATA_HOME": str(folder / "data"),
            "LOCAL_API_KEY": "unused",
            # Both sides are timed with compiled bytecode, however they were installed.
            "PYTHONPYCACHEPREFIX": os.environ.get("PYTHONPYCACHEPREFIX", str(folder / "bytecode")),
        }

    @contextmanager
    def server(self, *options: str | Path | float) -> Iterator[ModelServer]:
        command = [sys.executable, SHARED / "tools" / "model-server", "--reply", REPLY, *options]
        with subprocess.Popen([*map(str, command)], stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout
                yield ModelServer(process.stdout.readline().strip())
            finally:
                process.terminate()

    def start(
        self, command: Command, output: Any = subprocess.DEVNULL, errors: Any = subprocess.DEVNULL, stdin: Any = None
    ) -> Any:
        words = [*map(str, command)]
        return subprocess.Popen(words, cwd=self.folder, env=self.environment, stdin=stdin, stdout=output, stderr=errors)

    def measure(self, command: Command, stdin: Any = None) -> Measured:
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            began = time.perf_counter()
            process = self.start(command, output, errors, stdin)
            _, status, used = os.wait4(process.pid, 0)
            wall = time.perf_counter() - began
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            errors.seek(0)
            if process.returncode:
                sys.exit(f"{process.args} ended with {process.returncode}:\n{errors.read()[-3000:]}")
            megabytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
            return Measured(used.ru_utime + used.ru_stime, wall, megabytes, output.read())

    def goldcall(self, server: ModelServer, *options: str | int) -> Command:
        """All of API-Bank, teacher-forced, in the default format."""
        model = ("--model", "loopback", "--api-base", server.url, "--concurrency", CONCURRENCY)
        return [sys.executable, "-m", "goldcall", "--batch", "--json", *API_BANK, *model, *options]

    def inspect(self, server: ModelServer, samples: int = 0) -> Command:
        task = ("inspect_peer.py", "-T", f"log={self.requests}", "-T", f"samples={samples}")
        model = ("--model", "openai-api/local/loopback", "--model-base-url", server.url)
        rest = ("--max-connections", CONCURRENCY, "--display", "none", "--log-dir", self.folder / "inspect-logs")
        return [self._inspect_program, "eval", *task, *model, *rest]

    @cached_property
    def requests(self) -> Path:
        """The requests of one goldcall run, for the other sides to send. Making it also compiles our bytecode."""
        log = self.folder / "requests.jsonl"
        with self.server("--log", log) as server:
            self.measure(self.goldcall(server))
        return log

    @cached_property
    def count(self) -> int:
        return self.requests.read_bytes().count(b"\n")

    @cached_property
    def _inspect_program(self) -> Path:
        venv = (self._inspect or user_cache_path("goldcall") / INSPECT.replace("==", "-")).resolve()
        if not (venv / "bin" / "inspect").exists():
            subprocess.run(["uv", "venv", "--quiet", "--allow-existing", "--python", sys.executable, venv], check=True)
            subprocess.run(["uv", "pip", "install", "--quiet", "--python", venv, INSPECT, "openai"], check=True)
        # Inspect takes a task only by a relative path.
        (self.folder / "inspect_peer.py").write_bytes((SHARED / "tools" / "inspect_peer.py").read_bytes())
        return venv / "bin" / "inspect"
