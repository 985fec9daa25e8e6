"""`--format paper` for API-Bank: the paper's ready-made prompts, sent word for word."""

from collections.abc import Callable
from functools import partial

from goldcall.agent import Format, Observation, flag_hallucinated_result, read_reply, write_call
from goldcall.dialogues import AssistantMessage, ParseError, Reply, Request, ToolCalls


class PaperFormat(Format):
    name = "paper"
    syntax = "bracket"
    call_prefix = "API-Request: "
    reply_prefix = "AI: "

    def __init__(self, prompt: Callable[[str, int], str]) -> None:
        """`prompt` is given a dialogue's id and the index of the turn that is due."""
        self._prompt = prompt

    def request(self, observation: Observation) -> Request:
        return Request([{"role": "user", "content": self._prompt(observation.dialogue, len(observation.history))}])

    def read(self, reply: Reply, observation: Observation) -> ToolCalls | AssistantMessage | ParseError:
        return flag_hallucinated_result(partial(read_reply, "bracket"), reply, observation)

    def write(self, turn: ToolCalls | AssistantMessage, observation: Observation) -> Reply:
        if isinstance(turn, AssistantMessage):
            return Reply(turn.text)
        return Reply(self.call_prefix + "\n".join(write_call(call, quote_decimals=True) for call in turn.calls))
