"""Resetting the system behind live tools between dialogues, by one of its tools or by a shell command."""

import asyncio
import dataclasses
import subprocess
from collections.abc import Mapping
from functools import partial

from goldcall.dialogues import UserError, redact_text

from ..sandbox import CustomSource
from ..tool import Api, Remote

_TIMEOUT = 300.0  # seconds
_MAX_OUTPUT = 300  # characters quoted from a failed command


def add_reset(
    apis: Mapping[str, Api], source: CustomSource, reset: str, folder: str | None = None
) -> tuple[dict[str, Api], CustomSource]:
    """If `reset` names a live tool, that tool is kept from the model. Anything else is a command, run in `folder`."""
    if remote := reset in apis and apis[reset].remote:
        run = partial(_call_tool, reset, remote)
    else:
        run = partial(_run_command, reset, folder, source)
    kept = {name: api for name, api in apis.items() if not (remote and name == reset)}
    return kept, dataclasses.replace(source, resets=(*source.resets, run))


async def _call_tool(name: str, remote: Remote) -> None:
    if remote.ready:
        await remote.ready()
    if (error := (await remote.send({})).error) is not None:
        raise _failure(name, error)


async def _run_command(command: str, folder: str | None, source: CustomSource) -> None:
    if source.close:  # a server that we started would keep its old state in memory, or its old files open
        await source.close()
    try:
        done = await asyncio.to_thread(
            subprocess.run, command, shell=True, cwd=folder, input=b"", capture_output=True, timeout=_TIMEOUT
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        raise _failure(command, str(error)) from None
    if done.returncode:
        output = redact_text((done.stderr or done.stdout).decode(errors="replace")).strip()[-_MAX_OUTPUT:]
        raise _failure(command, f"it exited with status {done.returncode}. {output}")


def _failure(reset: str, cause: str) -> UserError:
    return UserError(redact_text(f"The reset `{reset}` failed, so no further dialogue is run: {cause}".strip()))
