"""Reading a stream of server-sent events."""

from collections.abc import AsyncIterable, AsyncIterator


async def read_events(body: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Yield the data of each server-sent event, until `[DONE]`. A body that is plain JSON counts as one event."""
    data: list[bytes] = []
    is_plain = False
    async for line in _read_lines(body):
        is_plain = is_plain or line.startswith(b"{")
        if is_plain:
            data.append(line)
        elif line.startswith(b"data:"):
            data.append(line.removeprefix(b"data:").strip())
        elif not line.strip():
            event, data = b"\n".join(data), []
            if event == b"[DONE]":
                return
            if event:
                yield event
    if is_plain:
        yield b"\n".join(data)


async def _read_lines(body: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """aiohttp's own reader of lines refuses a long one, such as a whole answer in one event."""
    unfinished: list[bytes] = []
    async for data in body:
        *lines, rest = data.split(b"\n")
        for line in lines:
            yield b"".join([*unfinished, line])
            unfinished.clear()
        unfinished.append(rest)
    yield b"".join(unfinished)
    yield b""  # the end of the stream also ends its last event
