"""A model that plays the user, and the check for one that leaves before the agent can act on its answer."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from goldcall.dialogues import AssistantMessage, Dialogue, Episode, Reply, Request, ToolCalls, UserTurn, split_reasoning

from .history import exchange_numbers, exchanges, history
from .loop import AuxiliaryModels
from .models.base import ModelError
from .tree import answers_user

USER = "user"
"""The role of the user's model."""
STOP = "###STOP###"
EXTRA_TURNS = 10
"""How many more times than the script a simulated user may speak."""
EARLY_STOP = "The simulated user confirmed and stopped in one message, before the agent could act"
"""The `Verdict.cause` of a failed episode for which `stopped_early` holds."""

_NO_REPLY = "(The assistant has not replied.)"
_USUAL_GREETING = "How can I help you?"  # many providers refuse a conversation that begins with their own turn

_INSTRUCTIONS = f"""\
You play a person who is talking to an assistant. Write only that person's next message, briefly and in their language.

- Pursue what is described below, in its order, until all of it is done. Ask for nothing else.
- Answer the assistant's questions. Give names, numbers, dates and texts exactly as they are written below.
- Invent nothing. If you are asked for something that is not below, say that you do not know.
- Once the assistant has done all of it, or plainly cannot, write {STOP} and nothing else. Never write {STOP} in a \
message that answers or confirms something: wait until the assistant has acted.
"""

_STOP_TOKEN = re.compile(r"###[A-Z_-]+###")
_YES = re.compile(r"\W*((yes|yeah|yep|sure|correct|confirm(ed)?|that.s (right|correct))\b|是的|确认)", re.I)
_GO_AHEAD = re.compile(
    r"(?<!not )(?<!n.t )\b(i confirm|(please|yes|let.s|you can|you may),? (proceed|do (it|so|that))|go ahead)\b", re.I
)
_ASKS = re.compile(r"[?？]|\bconfirm\b|\byes/no\b", re.I)
_CLOSING_QUESTION = re.compile(r"\b(anything|something) (else|more|further)\b[^.!?\n]*\??", re.I)


@dataclass(frozen=True)
class SimulatedUser:
    """The `User` that a model plays. It sees only the spoken messages, with the roles swapped.

    A benchmark subclasses it, and overrides `instructions`, `sampling`, `leaves` and `is_over`.
    """

    models: AuxiliaryModels | None = None
    """Filled in for each step."""

    def instructions(self, dialogue: Dialogue) -> str:
        """The system message."""
        if dialogue.goal:
            return f"{_INSTRUCTIONS}\nWhat you want and know:\n{dialogue.goal}"
        lines = []
        for turn in dialogue.turns:
            if isinstance(turn, UserTurn):
                lines.append(f"- {turn.text}")
                if turn.if_asked:
                    lines.append(f"  If you are asked: {turn.if_asked}")
        return "\n".join([_INSTRUCTIONS, "What you want and know, as you put it in an earlier conversation:", *lines])

    def sampling(self, episode: Episode) -> dict[str, Any]:
        """The settings of each request."""
        return {"temperature": 0.0}

    def leaves(self, text: str) -> bool:
        """Whether this message of the user's ends the conversation."""
        return STOP in text

    def is_over(self, episode: Episode) -> bool:
        """Whether the conversation has reached a limit, so that the user is not asked."""
        return exchange_numbers(episode)[-1] >= len(exchanges(episode.dialogue)) + EXTRA_TURNS

    def request(self, episode: Episode) -> Request:
        messages = [{"role": "system", "content": self.instructions(episode.dialogue)}]
        for turn in history(episode):
            if isinstance(turn, ToolCalls) and answers_user(turn):
                turn = AssistantMessage(str(turn.calls[-1].arguments.get("final_answer", "")))
            if not isinstance(turn, UserTurn | AssistantMessage):
                continue
            role = "assistant" if isinstance(turn, UserTurn) else "user"
            if role == "assistant" and messages[-1]["role"] != "user":
                messages.append({"role": "user", "content": _NO_REPLY if messages[1:] else _USUAL_GREETING})
            messages.append({"role": role, "content": turn.text if turn.text.strip() else _NO_REPLY})
        if messages[-1]["role"] != "user":  # the agent ran out of steps
            messages.append({"role": "user", "content": _NO_REPLY})
        return Request(list(messages), settings=self.sampling(episode))

    async def speak(self, episode: Episode) -> Sequence[UserTurn]:
        """Raises `ModelError` if the model fails or says nothing, so that the agent is not scored for it."""
        if self.is_over(episode):
            return ()
        if not (text := await self.complete(self.request(episode), f"turn {exchange_numbers(episode)[-1]}")):
            raise ModelError("The simulated user failed: its reply was empty.")
        return (UserTurn(text, by="model", leaves=self.leaves(text)),)

    async def complete(self, request: Request, key: str) -> str:
        """What the user's model says to this request."""
        assert self.models
        try:
            return spoken_text(await self.models.complete(USER, request, key))
        except ModelError as error:
            error.args = (f"The simulated user failed: {error}",)
            raise


class PersonUser:
    """The `User` that a person plays in the debugger. The episode waits until they have typed."""

    async def speak(self, episode: Episode) -> None:
        return None


def spoken_text(reply: Reply) -> str:
    """What a reply of the user's model says, without its reasoning."""
    return split_reasoning(reply.text)[1]


def stopped_early(episode: Episode) -> bool:
    """Whether the user's last message both agrees to something and ends the conversation. It goes by the words."""
    turns = history(episode)
    last = turns[-1] if turns else None
    if not (isinstance(last, UserTurn) and last.leaves):
        return False
    said = _STOP_TOKEN.sub("", last.text)
    heard = turns[-2].text if len(turns) > 1 and isinstance(turns[-2], AssistantMessage) else ""
    return bool(_GO_AHEAD.search(said) or (_YES.match(said) and _ASKS.search(_CLOSING_QUESTION.sub("", heard))))
