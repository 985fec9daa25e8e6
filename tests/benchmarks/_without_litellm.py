"""Run goldcall with litellm's call replaced by one ready answer, and print the CPU seconds that it took."""

import contextlib
import io
import sys
import time
from typing import Any

from _rig import REPLY

from goldcall.agent.models.litellm import import_litellm
from goldcall.tui.cli.main import cli

litellm = import_litellm()
usage = {"prompt_tokens": 10_000, "completion_tokens": 30, "total_tokens": 10_030}
ready = litellm.ModelResponse(choices=[{"message": {"content": REPLY}, "finish_reason": "stop"}], usage=usage)


async def answer(**_: Any) -> Any:
    return ready


litellm.acompletion = answer
with contextlib.redirect_stdout(io.StringIO()):
    # The imports are start-up, not steps.
    cli.main([*sys.argv[1:], "--limit", "20", "--repeats", "1"], standalone_mode=False)
    began = time.process_time()
    cli.main(sys.argv[1:], standalone_mode=False)
print(time.process_time() - began)
