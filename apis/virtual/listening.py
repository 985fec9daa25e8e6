"""Putting the virtual server on a port."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from goldcall.dialogues import UserError

from .server import VirtualServer

_GRACE = 60.0  # seconds for simulations in flight to land and be saved


@asynccontextmanager
async def serving(server: VirtualServer, host: str, port: int, max_body: int) -> AsyncIterator[str]:
    """Listen, and give the base URL. Port 0 picks a free one."""
    from aiohttp import web  # late, as it is slow to load

    from .web import application

    with _bound(host, port) as listener:
        address, port = listener.getsockname()[:2]
        runner = web.AppRunner(application(server, max_body), access_log=None, shutdown_timeout=_GRACE)
        await runner.setup()
        try:
            await web.SockSite(runner, listener, backlog=1024).start()
            yield f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        finally:
            await runner.cleanup()


def _bound(host: str, port: int) -> socket.socket:
    """One socket: a name with several addresses would get a different free port on each."""
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise UserError(f"Cannot listen on {host}, port {port}: {cause}.") from None
