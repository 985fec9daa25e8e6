"""Running a GGUF file in llama.cpp. It takes over stderr and starts threads, so it belongs in the child process."""

import http.client
import json
import os
import secrets
import socket
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import xllamacpp

from goldcall.dialogues import NativeCall, Reply, Usage

from ..base import Emit, ModelError, ModelUnusable, Streamed, TooLong, Working
from ..errors import BROKEN_CALL

_CONTEXT = 8192
"""llama.cpp lowers this to the model's own."""
_BATCH = 64
"""Prompt tokens read at a time. Only between batches can a request be stopped."""
_LONGEST_SOCKET_PATH = 100


class Engine:
    def __init__(self, path: Path, threads: int) -> None:
        self._key = secrets.token_hex(16)
        # The binding always listens, though we call it directly. A Unix socket is removed with this folder, and then
        # nothing can connect; where there are none, it is a loopback port behind a key that nobody else has.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as private:
            address = str(Path(private, "llama.sock"))
            if sys.platform == "win32" or len(os.fsencode(address)) > _LONGEST_SOCKET_PATH:
                address = "127.0.0.1"
            self._server = _start_server(path, self._parameters(path, threads, address))
            self._shows_tools = self._template_shows_tools()

    def complete(self, body: dict[str, Any], emit: Emit, is_cancelled: Callable[[], bool]) -> Reply:
        if body.get("tools") and not self._shows_tools:
            raise ModelUnusable(
                "its chat template leaves tools out, so it would never see them. "
                "Use a text format, such as --format react."
            )
        collector = _ChunkCollector(emit)

        def on_chunk(chunk: dict[str, Any]) -> bool:
            collector.add(chunk)
            return is_cancelled()

        # Always streamed, because a chunk is the only chance to stop.
        fixed = {"stream": True, "stream_options": {"include_usage": True}, "return_progress": True, "n": 1}
        try:
            self._server.handle_chat_completions({"cache_prompt": True} | body | fixed, on_chunk)
        except (ValueError, RuntimeError, TypeError) as error:
            raise ModelError(f"llama.cpp refused the request: {error}") from None
        return collector.reply()

    def _parameters(self, path: Path, threads: int, address: str) -> Any:
        parameters = xllamacpp.CommonParams()
        parameters.model.path = str(path)
        parameters.hostnames = [address]
        parameters.api_keys = [self._key]
        parameters.ui = False
        parameters.n_threads_http = 1
        parameters.verbosity = 1  # errors only
        parameters.warmup = False
        parameters.fit_params = False
        parameters.n_ctx = _CONTEXT
        parameters.n_batch = parameters.n_ubatch = _BATCH
        parameters.n_parallel = 1
        # On a CPU it reads a prompt no faster, and writes a third slower.
        parameters.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
        parameters.cache_ram_mib = 512  # earlier prompts, for going back to one; the default is 8 GB
        parameters.prefill_assistant = False  # a history may end with the model's own finished turn
        for cpu in (parameters.cpuparams, parameters.cpuparams_batch):
            cpu.n_threads = threads
            cpu.poll = 0  # a thread that spins while it waits takes the core from the one that it waits for
        return parameters

    def _template_shows_tools(self) -> bool:
        tool = {"name": "is_this_shown", "description": "A test.", "parameters": {"type": "object", "properties": {}}}
        body = {"messages": [{"role": "user", "content": "Hello"}], "tools": [{"type": "function", "function": tool}]}
        scheme, _, place = self._server.listening_address.partition("://")
        connection = http.client.HTTPConnection("localhost" if scheme == "unix" else place)
        if sys.platform != "win32" and scheme == "unix":
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.connect(place)
        try:
            connection.request("POST", "/apply-template", json.dumps(body), {"Authorization": f"Bearer {self._key}"})
            response = connection.getresponse()
            return response.status == 200 and b"is_this_shown" in response.read()
        finally:
            connection.close()


def _start_server(path: Path, parameters: Any) -> Any:
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise ModelUnusable(f"{path} is not a GGUF file. If it should be, delete it and download it again.")
    with tempfile.TemporaryFile() as log:
        stderr = os.dup(2)
        os.dup2(log.fileno(), 2)  # the reason for a failure is only ever logged
        try:
            return xllamacpp.Server(parameters)
        except RuntimeError as error:
            log.seek(0)
            cause = log.readline().decode(errors="replace").partition(" E ")[2].strip() or error
            raise ModelUnusable(
                f"llama.cpp cannot load {path} ({cause}). If it is damaged, delete it and download it again."
            ) from None
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


@dataclass
class _ChunkCollector:
    """Builds a reply from llama.cpp's stream."""

    emit: Emit
    text: str = ""
    reasoning: str = ""
    calls: dict[int, NativeCall] = field(default_factory=dict)
    finish: str | None = None
    usage: Usage = field(default_factory=Usage)
    error: dict[str, Any] | None = None

    def add(self, chunk: dict[str, Any]) -> None:
        if "choices" not in chunk:
            self.error = chunk.get("error", chunk)
            return
        if read := chunk.get("prompt_progress"):
            self.emit(Working("Reading the prompt", read["processed"], read["total"]))
        if usage := chunk.get("usage"):
            self.usage = Usage(usage["prompt_tokens"], usage["completion_tokens"], 0.0)
        for choice in chunk["choices"]:
            self.finish = choice.get("finish_reason") or self.finish
            self._add_delta(choice["delta"])

    def _add_delta(self, delta: dict[str, Any]) -> None:
        if reasoning := delta.get("reasoning_content"):
            self.reasoning += reasoning
            self.emit(Streamed(reasoning, "reasoning"))
        if text := delta.get("content"):
            self.text += text
            self.emit(Streamed(text))
        for piece in delta.get("tool_calls") or ():
            so_far, function = self.calls.get(piece["index"], NativeCall("", "")), piece.get("function", {})
            self.calls[piece["index"]] = NativeCall(
                function.get("name") or so_far.name,
                so_far.arguments + function.get("arguments", ""),
                piece.get("id") or so_far.id,
            )

    def reply(self) -> Reply:
        if self.error and BROKEN_CALL.search(message := str(self.error.get("message"))[:200]):
            return Reply(self.text, self.reasoning, usage=Usage(cost=0.0), rejected=message)
        match self.error:
            case {"n_prompt_tokens": length, "n_ctx": context}:
                raise TooLong(f"the prompt has {length} tokens, too long for the model's context of {context}.")
            case {"message": message}:
                raise ModelError(f"llama.cpp failed: {message}")
        if not self.finish:
            raise ModelError("llama.cpp stopped before the end of its answer.")
        return Reply(self.text, self.reasoning, tuple(self.calls.values()), self.finish == "length", self.usage)
