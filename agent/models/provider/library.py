"""litellm itself: the late import, its settings, and its release."""

import functools
import gc
import importlib
import logging
import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_ENVIRONMENT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # or the import fetches a price table
    "LITELLM_OFFLINE_MODE": "true",  # or it fetches other tables and tokenizers
    "LITELLM_MODE": "PRODUCTION",  # or it loads whichever .env it finds
}
_importing = threading.Lock()


def import_litellm() -> Any:
    """The module, set up. The first call takes seconds, so make it in a thread."""
    with _importing:
        _silence()  # each time, since a test runner or a notebook may have reset the filters
        return _import_once()


@functools.cache
def _import_once() -> Any:
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    with _without_collecting():
        litellm: Any = importlib.import_module("litellm")
        _warm_up(litellm)
    litellm.suppress_debug_info = True
    # The request that we store must be the one that was sent, so litellm may drop or trim nothing.
    litellm.drop_params = litellm.modify_params = False
    litellm.disable_stop_sequence_limit = True
    # A model that repeats itself has given a wrong answer, streamed or not. litellm would call it a server's fault.
    litellm.REPEATED_STREAMING_CHUNK_LIMIT = sys.maxsize
    return litellm


@contextmanager
def _without_collecting() -> Iterator[None]:
    """The garbage collector would walk all of litellm's objects again and again, during the import and after it."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        if collecting:
            gc.enable()


def _silence() -> None:
    if "LITELLM_LOG" not in os.environ:
        for name in ("LiteLLM", "LiteLLM Router", "LiteLLM Proxy"):
            logging.getLogger(name).disabled = True
    warnings.filterwarnings("ignore", module=r"litellm\b")
    warnings.filterwarnings("ignore", message="Pydantic serializer warnings|.*`ReadOnly` qualifier", module="pydantic")


def _warm_up(litellm: Any) -> None:
    """Load now what litellm would load on the event loop, during the first request."""
    importlib.import_module("openai.resources.chat")
    getattr(litellm, "logging_callback_manager", None)


def warm_up_streaming(litellm: Any) -> None:
    """The end of the first stream loads a tokenizer, which would freeze the display."""
    litellm.token_counter(text="warm")


async def release(litellm: Any) -> None:
    """Close the connections that all models share, and end litellm's background task."""
    worker = importlib.import_module("litellm.litellm_core_utils.logging_worker").GLOBAL_LOGGING_WORKER
    await worker.flush()
    await worker.stop()
    await litellm.close_litellm_async_clients()
    litellm.in_memory_llm_clients_cache.flush_cache()  # or the next model is handed a closed client
