"""A suite of dialogues with gold calls, judged by the corrected rules."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

from goldcall.agent import Format
from goldcall.apis import Retriever, Sandbox, World
from goldcall.dialogues import Act, Dialogue, Episode, Garbled, Reply, Say, UserError, Verdict

from ..scoring import free, teacher
from ..scoring.marks import Mark


@dataclass(frozen=True, kw_only=True)
class Suite:
    name: str
    dialogues: Sequence[Dialogue]
    worlds: Mapping[str, World]
    retrievers: Mapping[str, Retriever] = field(default_factory=dict)
    """What API Search runs on in each world; empty where it is off."""
    note: str = ""

    rules: ClassVar[str | None] = None
    """The name of its headline rules, where it has two sets."""
    quote_decimals: ClassVar[bool] = False

    @cached_property
    def by_id(self) -> Mapping[str, Dialogue]:
        return {dialogue.id: dialogue for dialogue in self.dialogues}

    @property
    def groups(self) -> list[str]:
        return sorted({dialogue.group for dialogue in self.dialogues} - {""})

    def world(self, dialogue: Dialogue) -> World:
        return self.worlds[dialogue.world]

    def judge(self, episode: Episode, turn: Act | Say | Garbled, reply: Reply, sandbox: Sandbox) -> Verdict:
        judge = teacher.judge if episode.mode == "teacher" else free.judge
        return judge(episode, turn, reply, sandbox)

    def marks(self, episode: Episode, format: Format) -> Iterator[Mark]:
        """What an episode adds to the scores."""
        world = self.world(episode.dialogue)
        marks = teacher.marks(episode) if episode.mode == "teacher" else free.marks(episode, world)
        return (mark._replace(rules=self.rules) for mark in marks)

    def notes(self, rules: Collection[str | None]) -> list[str]:
        """What a reader of scores under these rules must know."""
        return [self.note] if self.note else []

    def weights(self, dialogue: Dialogue) -> list[int]:
        """How many of the benchmark's steps each teacher-forced request answers."""
        return [1] * len(dialogue.steps)

    def paper_format(self) -> Format:
        raise UserError("--format paper is API-Bank's own prompts, so it needs --suite api-bank and --mode teacher.")
