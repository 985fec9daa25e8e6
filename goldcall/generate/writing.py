"""The last three agents' job: one try at a dialogue, from the request to the tester's verdict."""

from collections import Counter, defaultdict
from contextlib import nullcontext
from random import Random
from typing import Any

from msgspec.structs import replace

from goldcall.apis import describe
from goldcall.dialogues import SEARCH, Dialogue, Tool, UserTurn

from . import aiming
from .checks import check_whole
from .crew import Crew
from .drafting import Draft
from .held_out import HeldOut
from .ledger import Ledger, Outcome
from .likeness import Likeness
from .live import Live
from .order import Dropped, Order
from .prompting import transcript
from .shapes import MOST_PICKED, Finding, Script, Task, finding_schema, script_schema, task_schema
from .topics import Topic, Topics

_MOST_STEPS = 12
_MOST_REFUSALS = 2
_LISTED = 4
_MANNERS = (
    *("is brief", "is polite", "is in a hurry", "explains why they need it", "writes casually", "writes formally"),
    *("asks it as a question", "acts for someone else", "mentions a detail that does not matter"),
)


class Writing:
    def __init__(
        self, order: Order, crew: Crew, ledger: Ledger, held_out: HeldOut, topics: Topics, live: Live | None
    ) -> None:
        self._order, self._crew, self._ledger, self._held_out, self._topics = order, crew, ledger, held_out, topics
        self._live = live
        self._kept = Likeness()
        self._requests: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        self._levels: Counter[str] = Counter()
        self._asked: Counter[int] = Counter()
        for outcome in ledger.kept:
            self._remember(outcome)

    async def write(self, job: str, number: int) -> Outcome:
        chance = Random(f"{self._order.seed} {job}")
        topic = self._topics(number - 1, chance)
        values = {
            "domain": topic.domain,
            "year": topic.setting.apis.today.year,
            "facts": aiming.facts(topic.tables, chance),
            "target": topic.target,
            "weakness": aiming.hint(topic.error_class),
        }
        try:
            task, tools = await self._plan(job, topic, chance, values)
        except Dropped as drop:
            return Outcome(domain=topic.domain.name, drops=[(drop.reason, drop.detail)])
        values |= {"apis": [*map(_shown, tools)], "level": task.level, "request": task.request}
        draft = Draft(task.request, task.level, tools, topic.setting)
        try:
            self._check_new(Dialogue("", (UserTurn(task.request),), (), ""))
            async with self._live.turn(job) if self._live else nullcontext() as draft.send:
                await self._fill(job, draft, topic, tools, values)
            check_whole(draft.turns, task.level, topic.target)
            dialogue = _dialogue(draft, task, topic)
            self._check_new(dialogue)
            await self._test(job, dialogue, values)
            self._check_new(dialogue)  # others were kept meanwhile
        except Dropped as drop:
            return Outcome(domain=topic.domain.name, drops=[(drop.reason, drop.detail)], draft=transcript(draft.turns))
        name = f"{dialogue.calls[-1].name}-{number}".replace("/", "-")
        outcome = Outcome(domain=topic.domain.name, dialogue=replace(dialogue, id=name), target=topic.target)
        self._remember(outcome)
        return outcome

    async def _plan(self, job: str, topic: Topic, chance: Random, values: dict[str, Any]) -> tuple[Task, list[Tool]]:
        levels = [each for each in self._order.levels if each < 3 or len(topic.tools) > 1] or [*self._order.levels]
        if topic.error_class in aiming.SEARCHING:
            levels = [each for each in levels if each > 1] or levels
        # The level that the set is shortest of, though a model that cannot write one must not be asked for it alone.
        level = min(levels, key=lambda each: self._levels[f"level-{each}"] + self._asked[each] / 2)
        self._asked[level] += 1
        own: dict[str, Any] = {
            "apis": [*map(_shown, topic.tools)],
            "levels": levels,
            "level": level,
            "manner": chance.choice(_MANNERS),
            "taken": self._requests[topic.domain.name, topic.target][-_LISTED:],
        }
        task = await self._crew.ask(job, "planner", Task, task_schema(levels, topic.tools), **values, **own)
        offered = {tool.name: tool for tool in topic.tools}
        task.request, task.apis = task.request.strip(), list(dict.fromkeys(task.apis))
        if strange := [name for name in task.apis if name not in offered]:
            raise Dropped("unknown_api", f"It picks {strange[0]}, which is not on offer.")
        if not task.request or not 1 <= len(task.apis) <= 2 * MOST_PICKED:
            raise Dropped("malformed", "A task needs a request and a few APIs.")
        if task.level not in levels or (task.level == 3 and len(task.apis) < 2):
            raise Dropped("off_level", f"It picks level {task.level}, with {', '.join(task.apis)}.")
        if topic.target and topic.target not in task.apis:
            raise Dropped("off_target", f"It does not pick {topic.target}.")
        return task, [offered[name] for name in task.apis]

    async def _fill(self, job: str, draft: Draft, topic: Topic, tools: list[Tool], values: dict[str, Any]) -> None:
        real, error, refusals = topic.setting.real, "", 0
        schema = script_schema(values["level"], tools, real)
        for part in range(_MOST_STEPS):
            own = {"real": real, "transcript": transcript(draft.turns), "error": error}
            script = await self._crew.ask(job, "writer", Script, schema, part, **values, **own)
            try:
                if await draft.extend(script):
                    return
                error = ""
            except Dropped as drop:
                error, refusals = drop.detail, refusals + 1
                if drop.reason != "call_failed" or refusals > _MOST_REFUSALS:
                    raise
        raise Dropped("malformed", f"It has not ended after {_MOST_STEPS} steps.")

    async def _test(self, job: str, dialogue: Dialogue, values: dict[str, Any]) -> None:
        shown = transcript(dialogue.turns)
        finding = await self._crew.ask(job, "tester", Finding, finding_schema(), transcript=shown, **values)
        if finding.verdict != "keep":
            raise Dropped("rejected" if finding.verdict == "wrong" else "off_level", f"The tester: {finding.reason}")

    def _check_new(self, dialogue: Dialogue) -> None:
        for reason, others in (("overlap", self._held_out.dialogues), ("duplicate", self._kept)):
            if likeness := others.like(dialogue):
                raise Dropped(reason, likeness)

    def _remember(self, outcome: Outcome) -> None:
        assert outcome.dialogue
        opening = outcome.dialogue.turns[0]
        assert isinstance(opening, UserTurn)
        self._kept.add(outcome.dialogue.id, outcome.dialogue)
        self._requests[outcome.domain, outcome.target].append(opening.text)
        self._levels[outcome.dialogue.group] += 1


def _shown(tool: Tool) -> dict[str, Any]:
    """As a model under test sees it, with each parameter's choices, which the checks hold a call to."""
    shown = describe(tool)
    for name, schema in tool.parameters.get("properties", {}).items():
        if "enum" in schema:
            shown["input_parameters"][name]["enum"] = schema["enum"]
    return shown


def _dialogue(draft: Draft, task: Task, topic: Topic) -> Dialogue:
    offered = {*task.apis} if task.level == 1 else {SEARCH}
    if task.level == 1 and topic.error_class in aiming.CONFUSING:
        offered.update(topic.setting.neighbours(topic.target))
    tags = (f"aim-{topic.error_class}",) if topic.error_class else ()
    toolset = topic.setting.apis
    clock = None if toolset.hour is None else toolset.now
    place = topic.setting.borrowed or "assistant"
    # Sorted, since the order of picking would tell the model which to call first.
    return Dialogue("", tuple(draft.turns), tuple(sorted(offered)), place, f"level-{task.level}", tags, clock=clock)
