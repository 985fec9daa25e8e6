"""tau2-bench's tasks: the user's scenario, the criteria, and the database that the gold actions leave."""

import textwrap
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from goldcall.dialogues import Call, Record, ToolCalls

from .database import Database
from .tools import run_tool

DOMAINS = ("retail", "airline")
Part = Literal["DB", "COMMUNICATE", "NL_ASSERTION", "ACTION"]
"""What a task's reward can depend on."""


class GoldAction(Record, frozen=True):
    name: str
    arguments: dict[str, Any]
    action_id: str = ""
    compare_args: list[str] | None = None

    @property
    def call(self) -> Call:
        return Call(self.name, self.arguments)

    def is_met_by(self, call: Call) -> bool:
        """Upstream's rule. Without `compare_args`, it compares only the arguments that the call gave."""
        names = call.arguments if self.compare_args is None else self.compare_args
        return call.name == self.name and all(
            (name in call.arguments, call.arguments.get(name)) == (name in self.arguments, self.arguments.get(name))
            for name in names
        )


class Criteria(Record, frozen=True):
    actions: list[GoldAction] | None = None
    communicate_info: list[str] | None = None
    nl_assertions: list[str] | None = None
    reward_basis: tuple[Part, ...] = ("DB", "COMMUNICATE")


class Instructions(Record, frozen=True):
    domain: str
    reason_for_call: str
    task_instructions: str
    known_info: str | None = None
    unknown_info: str | None = None


class Scenario(Record, frozen=True):
    instructions: Instructions | str
    persona: str | None = None

    @property
    def text(self) -> str:
        """As the simulated user reads it."""
        given = self.instructions
        if isinstance(given, Instructions):
            fields = {
                "Reason for call": given.reason_for_call,
                "Known info": given.known_info,
                "Unknown info": given.unknown_info,
                "Task instructions": given.task_instructions,
            }
            given = f"Domain: {given.domain}\n{_write_sections(fields)}"
        return _write_sections({"Persona": self.persona, "Instructions": given})


def _write_sections(fields: dict[str, str | None]) -> str:
    return "\n".join(name + ":\n" + textwrap.indent(text, "\t") for name, text in fields.items() if text is not None)


class Task(Record, frozen=True):
    id: str
    user_scenario: Scenario
    evaluation_criteria: Criteria
    initial_state: None = None
    """Only other domains have one, and a task that does is refused."""

    @property
    def actions(self) -> list[GoldAction]:
        return self.evaluation_criteria.actions or []

    @property
    def assertions(self) -> list[str]:
        """Those that decide the reward. Airline's tasks list some that are never run."""
        criteria = self.evaluation_criteria
        return criteria.nl_assertions or [] if "NL_ASSERTION" in criteria.reward_basis else []

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return fields


@dataclass(frozen=True)
class Domain:
    name: str
    policy: str
    database: Database
    tasks: dict[str, Task]


class Gold:
    """A task in its domain, with the turns of its actions and the database that they leave."""

    def __init__(self, domain: Domain, task: Task) -> None:
        self.domain, self.task = domain, task
        self.id = f"{domain.name}-{task.id}"  # both domains number their tasks from 0
        self.turns: list[ToolCalls] = []
        self.database = domain.database
        for action in task.actions:  # some of them fail, and upstream goes on
            self.database, result = run_tool(domain.name, self.database, action.call)
            self.turns.append(ToolCalls((action.call,), (result,)))
