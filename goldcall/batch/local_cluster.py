"""The Dask cluster that `--scheduler local` starts. A run's agent, judge and simulator share one."""

import asyncio
import logging
import tempfile
from contextlib import AsyncExitStack

_MOST_WORKERS = 8  # each holds litellm's 250 MB, and this process cannot feed more
# Ctrl-C reaches the whole process group, and the workers must still bring in the answers on their way.
_IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"
_CONFIG = {
    "distributed.scheduler.reuse-broadcast-comm": True,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


class LocalCluster:
    def __init__(self) -> None:
        self._stack = AsyncExitStack()
        self._starting = asyncio.Lock()
        self._address = ""

    async def address(self) -> str:
        """Its scheduler's. The first call starts it."""
        async with self._starting:
            self._address = self._address or await self._start()
            return self._address

    async def close(self) -> None:
        self._address = ""
        await self._stack.aclose()

    async def _start(self) -> str:
        import dask.config
        import dask.system
        import distributed

        self._stack.enter_context(dask.config.set(_CONFIG))
        cluster = distributed.LocalCluster(
            n_workers=max(2, min(dask.system.CPU_COUNT, _MOST_WORKERS)),
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=self._stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)),
            memory_limit=None,
            preload=[_IGNORE_CTRL_C],
            silence_logs=logging.CRITICAL,
            asynchronous=True,
        )
        await self._stack.enter_async_context(cluster)
        return str(cluster.scheduler_address)
