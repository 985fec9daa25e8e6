"""Send a log's requests through litellm, set up as goldcall sets it up, and do nothing else: URL LOG CONCURRENCY."""

import asyncio
import json
import sys
from pathlib import Path

from goldcall.agent.models.litellm import close_litellm, find_route, import_litellm


async def main(url: str, log: str, concurrency: str) -> None:
    litellm = import_litellm()
    route = find_route(litellm, "loopback", url)
    bodies = map(json.loads, Path(log).read_bytes().splitlines())

    async def send() -> None:
        for body in bodies:
            await litellm.acompletion(timeout=600.0, **body | route.arguments)

    await asyncio.gather(*(send() for _ in range(int(concurrency))))
    await close_litellm(litellm)


asyncio.run(main(*sys.argv[1:]))
