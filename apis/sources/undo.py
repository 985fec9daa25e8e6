"""Two ways to undo what live tools did: an inverse for each call, and a reset between dialogues."""

import asyncio
import dataclasses
import subprocess
from collections.abc import Mapping
from functools import partial
from typing import Any

from goldcall.dialogues import UserError, redact_text

from ..sandbox import CustomSource, Toolset
from ..schema import SchemaError
from ..tool import ApiError, Inverse, Remote, Send

_TIMEOUT = 300.0  # seconds
_MAX_OUTPUT = 300  # characters quoted from a failed command


def build_inverse(name: str, send: Send, parameters: Mapping[str, bool], paths: Mapping[str, str] = {}) -> Inverse:
    """Build an inverse. Raises `SchemaError` for a bad entry in `paths`.

    A parameter with no path gets the result's field of the same name, or else the original argument of that name.
    A parameter called `result` gets the whole result.

    Args:
        parameters: the inverse's parameters, and whether each is required.
        paths: where to find a parameter's value, such as `result.booking.id` or `arguments.city`.
    """
    for key, path in paths.items():
        if key not in parameters:
            raise SchemaError(f"its inverse {name} has no parameter {key}.")
        if path.partition(".")[0] not in ("result", "arguments"):
            raise SchemaError(f"its inverse {name} takes {key} from {path}, which must begin with result or arguments.")

    def build_arguments(original: Mapping[str, Any], output: Any) -> dict[str, Any]:
        by_name = {"result": output, **original, **(output if isinstance(output, dict) else {})}
        arguments = {key: by_name[key] for key in parameters if key in by_name}
        for key, path in paths.items():
            try:
                arguments[key] = _follow_path({"arguments": dict(original), "result": output}, path)
            except LookupError:
                raise ApiError(f"{name} needs {path}, and there is none.") from None
        if missing := [key for key, required in parameters.items() if required and key not in arguments]:
            raise ApiError(f"{name} needs {missing[0]}, which is neither in the call nor in its result.")
        return arguments

    return Inverse(name, build_arguments, send)


def required_by_name(schema: Mapping[str, Any]) -> dict[str, bool]:
    """Return whether each parameter in a tool's schema is required."""
    return {name: name in schema["required"] for name in schema["properties"]}


def _follow_path(value: Any, path: str) -> Any:
    """Follow dotted keys and list indexes. Raises `LookupError` if they lead nowhere."""
    for step in path.split("."):
        if isinstance(value, list) and step.isdecimal():
            value = value[int(step)]
        elif isinstance(value, dict):
            value = value[step]
        else:
            raise LookupError(step)
    return value


def with_reset(toolset: Toolset, reset: str, folder: str | None = None) -> Toolset:
    """If `reset` names a live tool, that tool is kept from the model. Anything else is a command, run in `folder`."""
    apis, source = dict(toolset.apis), toolset.source
    if not (source and toolset.is_live):  # a recording needs none
        return toolset
    if remote := reset in apis and apis[reset].remote:
        del apis[reset]
        run = partial(_call_tool, reset, remote)
    else:
        run = partial(_run_command, reset, folder, source)
    return dataclasses.replace(toolset, apis=apis, source=dataclasses.replace(source, resets=(*source.resets, run)))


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
